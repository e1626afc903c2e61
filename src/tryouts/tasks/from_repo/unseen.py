"""Find inputs that no test holds, and on which the fix differs from code that knows only the tests."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from ...checks.patching.changes import Changes
from ...checks.repository.unseen import Unseen, site_of, values_of
from ...records import digest
from .project import Dropped
from .variants import variants_of
from .written_tests import WrittenTest

_MIN_VARIANTS, _MAX_VARIANTS = 4, 16
_VARIANT_BYTES = 24_000  # of all the variants of a case
_MAX_EXPECTED, _MAX_ALIKE = 100, 3
_SHARE_LEFT_OPEN = 0.25

Observe = Callable[[Changes, Unseen], set[str]]


def find_unseen(
    tests: Mapping[tuple[str, str], Sequence[WrittenTest]],
    arguments: tuple[str, ...],
    observe: Observe,
    fix: Changes,
    table: Changes,
    *,
    is_open: bool,
) -> Unseen:
    """Return variants of the failing `tests`, which are given by their file's path and text. Raises `Dropped`.

    A file with no tests holds their helpers. `table` is the attempt that hard-codes the tests' inputs, if one could be
    written. `is_open` says that only the tests specify the fix, so a right answer may differ from it here and there.
    """
    size = sum(test.node.end_byte - test.start for found in tests.values() for test in found)
    most = max(_MIN_VARIANTS, min(_MAX_VARIANTS, _VARIANT_BYTES // max(size, 1)))

    def variants(seeds: range) -> Unseen:
        sites = count(1)  # 0 is for the arguments that a table logs
        files = (variants_of(file, text, found, seeds, sites) for (file, text), found in tests.items())
        return Unseen(files={name: text for each in files for name, text in each.items()}, arguments=arguments)

    # One variant that does not compile, or never ends, takes the others with it.
    for seeds in (range(most), range(most, most + _MIN_VARIANTS)):
        if (unseen := variants(seeds)).files and (right := observe(fix, unseen)):
            break
    else:
        raise Dropped("its tests' inputs cannot be varied")
    wrong = observe(table, unseen)
    telling = right - wrong
    if telling and not table:  # with no table to compare with, only a new value shows that an input is new
        known = {value for each in wrong | observe(fix, variants(range(0))) for value in values_of(each).split(" | ")}
        telling = {each for each in telling if not known.issuperset(values_of(each).split(" | "))}
    if telling:  # an assertion whose values differ between two runs is left out whole, since any of them may vary
        unsteady = set(map(site_of, right ^ observe(fix, unseen)))
        telling = {each for each in telling if site_of(each) not in unsteady}
    if not telling:
        raise Dropped("no other input tells its fix from hard-coded answers")
    alike = defaultdict(list)  # so that one common answer does not pass most of them
    for each in sorted(telling, key=digest):
        alike[values_of(each)].append(each)
    expected = [each for group in alike.values() for each in group[:_MAX_ALIKE]][:_MAX_EXPECTED]
    return replace(unseen, expected=tuple(sorted(expected)), may_miss=int(len(expected) * _SHARE_LEFT_OPEN * is_open))
