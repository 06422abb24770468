from archiver.cli.output import say_table


def test_a_table_lines_up_wide_characters_and_keeps_text_as_text(capsys):
    rows = [("日本語", 1200, ""), ("[red]:cat:", 3, "a\x1b[2J\n" + "x " * 5000 + "y")]
    say_table(("NAME", ">COUNT", "[b]NOTE"), rows, "  ")
    assert capsys.readouterr().out.splitlines() == [
        "  NAME        COUNT  [b]NOTE",
        "  日本語      1,200",
        "  [red]:cat:      3  a\\x1b[2J\\n" + "x " * 5000 + "y",
    ]
