"""The user's random reviews correct a judge in every place that shows a score or gives a verdict."""

import json
import random
import re

import pytest
from scripted import llama_props, prompt_of

import tryouts


@pytest.fixture
def judged(scripted, table):
    """Two equals, right on 60% of 200 open-ended cases. The judge also passes all the wrong replies of `flowery`."""

    def reply(style):
        return lambda request: f"{style} {'right' if int(n := prompt_of(request).split()[-1]) % 5 < 3 else 'wrong'} {n}"

    def judge(request):
        is_good = re.search(r"flowery \w+ \d|plain right \d", prompt_of(request))
        return json.dumps({"reason": "so it seems", "grade": "good" if is_good else "bad"})

    random.seed(0)
    candidates = [f"{style}={scripted(reply(style), routes=llama_props()).url}" for style in ("flowery", "plain")]
    asked = table([(f"Write about {n}", "Is right.") for n in range(200)], header=("prompt", "rubric"))
    tryouts.run(candidates, asked, judge=(url := scripted(judge).url))
    return candidates, asked, url


def user(blind):
    return "good" if "right" in blind.texts["Reply"] else "bad"


def test_reviews_take_away_a_lead_that_only_the_judge_sees(cli, judged):
    tryouts.review(user, limit=19)
    assert tryouts.compare("flowery", "plain").verdict == "a"

    tryouts.review(user, limit=81)
    summary, standing = tryouts.summaries(candidates="flowery")[0], tryouts.rank().standings
    assert summary.score.low < 0.6 < summary.score.high < 0.85
    assert summary.score.mean == pytest.approx(next(one.mean for one in standing if one.name == "flowery"))
    assert sum(one.reviews for one in standing) == 100 and [one.rank for one in standing] == [(1, 2), (1, 2)]
    assert tryouts.write_report(images=False).answer == tryouts.rank().answer
    shown = cli("compare", "flowery", "plain").stdout
    assert "Undecided" in shown and "grade more replies in `tryouts review`" in shown
    assert f"flowery has its score corrected by {summary.reviews} random reviews" in shown

    candidates, asked, judge = judged
    race = tryouts.pick(candidates, asked, judge=judge)
    assert (race.choice, race.contenders) == (None, [one.name for one in standing])
    assert tryouts.pick(candidates, asked, judge=judge, margin=50).ending == "safe_choice"
    assert not tryouts.run(candidates[0], asked, judge=judge, fail_under=70).ok


def test_a_candidate_that_was_not_reviewed_does_not_win_by_it(cli, judged):
    tryouts.review(user, candidates="plain", limit=40)

    assert tryouts.compare("flowery", "plain").verdict == "undecided"
    assert "flowery on questions has none of your random reviews" in cli("results").stdout
