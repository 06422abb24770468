"""Writes small PDF files by hand."""

import zlib


def stream(data, more=""):
    packed = zlib.compress(data)
    head = f"<</Length {len(packed)}/Filter/FlateDecode{more}>>"
    return head.encode() + b"stream\n" + packed + b"\nendstream"


def lines(*texts):
    """A page's content, with one line for each text."""
    shown = b"".join(b"(%s) Tj T* " % text.encode("cp1252") for text in texts)
    return b"BT /F 12 Tf 14 TL 72 700 Td " + shown + b"ET"


def pdf(*contents, title="", link=None, encrypted=False, forms=()):
    """A page for each content. The link covers the first line. A form can draw the next as /X."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    first_form = 4 + 2 * len(contents)
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(contents)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(contents)}/Kids[{kids}]>>".encode(),
        f"<</Title<feff{title.encode('utf-16-be').hex()}>>>".encode(),
    ]
    annotation = f"/Annots[<</Subtype/Link/Rect[70 698 500 712]/A<</S/URI/URI({link})>>>>]"

    def resources(form):
        return f"/Resources<</Font<</F {font}>>/XObject<</X {form} 0 R>>>>"

    for content in contents:
        page = f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R"
        page += resources(first_form) + (annotation if link else "") + ">>"
        objects += [page.encode(), stream(content)]
    for form in forms:
        objects.append(stream(form, "/Subtype/Form/BBox[0 0 9 9]" + resources(len(objects) + 2)))
    data, table = b"%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
    size = len(objects) + 1
    trailer = f"<</Size {size}/Root 1 0 R/Info 3 0 R{lock if encrypted else ''}>>"
    end = f"xref\n0 {size}\n{table}trailer\n{trailer}\nstartxref\n{len(data)}\n%%EOF\n"
    return data + end.encode()
