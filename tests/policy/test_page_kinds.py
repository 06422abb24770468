from archiver.policy.page_kinds import Choice, PageKind


def rendered_of(kind, pages, has_more=lambda number: False):
    """The numbers of the pages that are rendered, one after another."""
    chosen = []
    for number in range(pages):
        if kind.choose() is Choice.RENDER:
            chosen.append(number)
            kind.finish(has_more(number))
    return chosen


def test_a_kind_with_nothing_to_find_is_checked_ever_more_rarely():
    assert rendered_of(PageKind(False, None), 1200) == [0, 1, 52, 153, 354, 755, 1156]


def test_a_kind_with_finds_in_one_page_of_ten_is_rendered_throughout():
    kind = PageKind(False, None)
    assert len(rendered_of(kind, 500, lambda n: n < 2 or n % 10 == 0)) == 500
    assert kind.is_rewarding


def test_a_file_that_all_pages_share_earns_only_a_few_more_renderings():
    assert rendered_of(PageKind(False, None), 40, lambda n: n == 0) == [0, 1, 2, 3]


def test_pages_wait_for_the_sample_that_is_under_way():
    kind = PageKind(False, None)
    assert [kind.choose() for _ in range(3)] == [Choice.RENDER, Choice.RENDER, Choice.WAIT]
    kind.finish(False)
    assert kind.choose() is Choice.WAIT
    kind.finish(False)
    assert kind.choose() is Choice.PLAIN


def test_a_rendering_that_failed_is_no_part_of_the_sample():
    assert rendered_of(PageKind(False, None), 20, lambda n: None if n < 5 else False) == [*range(7)]


def test_what_one_crawl_found_keeps_the_next_patient_and_then_fades():
    kind = PageKind(False, None)
    rendered_of(kind, 8, lambda n: True)
    samples = []
    for _ in range(5):
        kind = PageKind(False, kind.lesson)
        samples.append(len(rendered_of(kind, 50)))
    assert samples == [50, 40, 20, 1, 1]


def test_words_that_scripts_add_to_every_page_are_new_only_once():
    kind = PageKind(False, None)
    assert kind.has_new_words("An article. Copy to clipboard", "An article.")
    assert not kind.has_new_words("Another. Copy to clipboard", "Another.")
    assert not kind.has_new_words("one two three", "onetwothree")  # the cells of a table
