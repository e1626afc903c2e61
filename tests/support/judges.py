"""Scripted judges, and what the tests of judging read from the store."""

import json
import re

from scripted import prompt_of

import tryouts
from tryouts.store.database import open_store
from tryouts.store.judgements import read_reviews


def verdict(grade):
    return json.dumps({"reason": "that is how I see it", "grade": grade})


def section(request, heading):
    return re.search(rf"=== {heading} \w+ ===\n(.*?)\n=== End", prompt_of(request), re.S)[1]


def by_quality(request):
    return verdict("good" if "splendid" in section(request, "Reply") else "bad")


def scores():
    return {row.candidate: row.score for row in tryouts.rows()}


def reviews(candidate=1):
    with open_store() as db:
        return read_reviews(db, candidate, 1)
