from stores import ask, enter, pose

from tryouts.store.cells import read_case_tags
from tryouts.store.database import empty_store
from tryouts.store.results import has_tags_or_parts
from tryouts.store.tasks import add_case, restore_case_text


def test_tags_that_are_added_to_a_stored_case_or_removed_from_it_are_seen():
    with empty_store() as db:
        candidate, seen = enter(db, "m"), []
        for tags in ((), ("hard",), ()):
            task, _ = pose(db, "sums", [ask("1", "1 + 1?", tags=tags)])
            seen.append(has_tags_or_parts(db, candidate, task))

    assert seen == [False, True, False]


def test_an_imported_case_keeps_its_tags_once_they_have_arrived():
    with empty_store() as db:
        task, _ = pose(db, "sums", 0)
        for case in (ask("1", ""), ask("1", "1 + 1?", tags=("hard",)), ask("1", "")):
            restore_case_text(db, stored := add_case(db, task, case, "hash", "", None))

        assert read_case_tags(db, task) == {stored.id: ["hard"]}
