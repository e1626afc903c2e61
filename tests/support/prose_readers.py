"""Solvers for the prose tasks that work from the prompt, and share no logic with the generators.

Each takes the text of one section and returns its answers by question label.
"""

import re
from itertools import pairwise, takewhile

from tryouts.kit.stories import pronouns
from tryouts.library.prose_characters.signs import AIMS, EMOTIONS, OPENINGS
from tryouts.library.prose_transitions.wording import CHORES, HOUSES


def solve(reader, prompt):
    hard, anchor = prompt.split("# Anchor section")
    return {"hard": reader(hard), "anchor": reader(anchor)}


def paragraphs(text):
    return [(int(number), body) for number, body in re.findall(r"^\[(\d+)\] (.*)", text, re.MULTILINE)]


def questions(text):
    return re.findall(r"^([HA]\d+)\. (.*)", text, re.MULTILINE)


def sentences(paragraph):
    return re.split(r'(?<=\.)"? ', paragraph)


def mentions(words, text):
    return re.findall(rf"\b(?:{'|'.join(words)})\b", text)


def options(question):
    return {option: letter for letter, option in re.findall(r"\(([A-D])\) (.*?)(?= \(|$)", question)}


def dialogue(text):
    """Replay the scene, sentence by sentence."""
    (_, opening), (_, roll), *story = paragraphs(text)
    channels = {"hall": "direct"} | dict(re.findall(r"from the (\w+) (?:reached the hall )?by (\w+)", opening))
    staff = {}
    for sentence in sentences(roll):
        if clothing := re.search(r"the (\w+ (?:oilskin|hat|muffler|greatcoat|apron|cardigan|cap))\b", sentence):
            [name] = set(re.findall(r"[A-Z]\w+", sentence)) - {"The", "In", "At"}
            [job] = mentions(["inspector", "clerk", "searcher", "cashier", "interpreter", "sentry", "porter"], sentence)
            [place] = mentions(channels, sentence)
            staff[name] = {"author": name, "job": job, "clothing": clothing[1], "place": place}
    carriers, lines, halls = {}, {}, {}
    for number, paragraph in story:
        narration = re.sub(r'"[^"]*?(\.?)"', r"\1", paragraph)
        narration = re.sub(r"\. (<\d+> +it said)", r" \1", narration)
        for sentence in sentences(narration):
            called = {each[field]: each for each in staff.values() for field in ("author", "job", "clothing")}
            named = [called[word] for word in mentions(called, sentence)]
            carrier = "".join(mentions(["daybook", "message pad", r"\w+ recorder"], sentence))
            if line := re.search(r"<(\d+)>", sentence):
                [speaker] = named
                author, mode, cite = carriers.pop(carrier) if carrier else (speaker, "live", number)
                lines[line[1]] = author | {"mode": mode, "channel": channels[speaker["place"]], "cite": cite}
                halls[line[1]] = [name for name, each in staff.items() if each["place"] == "hall"]
            elif carrier:
                machine = "synthetic" if re.search("typed|keyed", sentence) else "recorded"
                carriers[carrier] = (named[0], machine if "recorder" in carrier else "quoted", number)
            elif not named or re.search("laughed at|would not|thought better", sentence):
                continue
            elif traded := mentions(["jobs", "clothes"], sentence):
                field, (one, other) = {"jobs": "job", "clothes": "clothing"}[traded[0]], named
                one[field], other[field] = other[field], one[field]
            else:
                [named[0]["place"]] = mentions(channels, sentence)
    answers = {}
    for label, question in questions(text):
        if asked := re.fullmatch(r"Line <(\d+)>\.", question):
            answers[label] = lines[asked[1]]
        elif asked := re.fullmatch(r"Who says line <(\d+)>, and is (\w+) in the hall\?", question):
            present = "yes" if asked[2] in halls[asked[1]] else "no"
            answers[label] = {"speaker": lines[asked[1]]["author"], "present": present}
        else:
            answers[label] = {"appears": "yes" if question.split()[1] in staff else "no"}
    return answers


_CHORES = [did for did, _ in CHORES + tuple(chore for house in HOUSES for chore in house.chores)]
_DEED = "|".join([*_CHORES, r"(?:\w+ed|brought) the \w+(?: \w+){0,2}? to the (?:PLACES)\b"])
_DEED = re.compile(_DEED.replace("PLACES", "|".join(place for house in HOUSES for place in house.places)))


def _accounts(text):
    """Each person's deeds in order, the pairs that sentences put in order, and where each deed is told."""
    chains, pairs, told = {}, [], {}
    for number, paragraph in paragraphs(text)[1:-1]:
        scene, speech, _ = paragraph.split('"')
        [who] = set(re.findall(r"[A-Z]\w+", scene)) - {"It", "Somewhere", "We"}
        chain = chains.setdefault(who, [])
        for sentence in sentences(speech):
            deeds = _DEED.findall(sentence)
            if len(deeds) == 2:
                before, between, _ = _DEED.split(sentence)
                if "not yet" in before or re.search("already|not until| after ", between):
                    deeds.reverse()
            if re.search(r". [A-Z]\w+|^\w+ had not yet", sentence) and len(deeds) == 2:
                pairs.append(tuple(deeds))
            else:
                earlier = re.match("Before that|Earlier|Going further back|Some while before", sentence)
                chain[:] = deeds + chain if earlier else chain + deeds
                told |= dict.fromkeys(deeds, number)
    return chains, pairs, told


def transitions(text):
    """Walk through every state that the day can pass through, and note what each deed can find."""
    chains, pairs, told = _accounts(text)
    if "(A)" in text:
        return {label: _neighbour(question, chains, told) for label, question in questions(text)}
    needs = {deed: set() for deed in told}
    for first, second in pairs + [pair for chain in chains.values() for pair in pairwise(chain)]:
        needs[second].add(first)
    start = re.findall(r"the ([^,]+?) in the (.+?)(?:,| and|\.)", paragraphs(text)[0][1].split("begun with")[1])
    can_precede, can_follow, can_find = ({deed: set() for deed in told} for _ in range(3))
    states = {frozenset(): set(start)}
    for _ in told:
        following = {}
        for done, whereabouts in states.items():
            for deed in (each for each in told if each not in done and needs[each] <= done):
                can_precede[deed] |= done
                can_follow[deed] |= told.keys() - done
                can_find[deed] |= whereabouts
                move = re.fullmatch(r"\w+ the (.+) to the (.+)", deed)
                after = {each for each in whereabouts if each[0] != move[1]} | {move.groups()} if move else whereabouts
                following.setdefault(done | {deed}, set()).update(after)
        states = following
    assert states, "the accounts contradict each other"
    answers = {}
    for label, question in questions(text):
        moment, fields = re.fullmatch(r"When \w+ (.+?)\. (.+)\.", question).groups()
        answers[label] = answer = {"cite": told[moment]}
        for field, asked in (each.split(": ") for each in fields.split("; ")):
            subject, _, claimed = asked.partition(" ")[2].partition(" was in the ")
            places = [place for thing, place in can_find[moment] if thing == subject]
            if field.startswith("order"):
                early, late = subject in can_precede[moment], subject in can_follow[moment]
                answer[field] = "either" if early and late else "before" if early else "after"
            elif field.startswith("place"):
                answer[field] = {1: places[0], 2: "two places"}.get(len(places), "more places")
            else:
                answer[field] = "always" if places == [claimed] else "sometimes" if claimed in places else "never"
    return answers


def _neighbour(question, chains, told):
    word, who, given = re.search(r"came right (\w+) (\w+) (.+?)\?", question).groups()
    deed = chains[who][chains[who].index(given) + (1 if word == "after" else -1)]
    return {"choice": options(question)[deed], "evidence": told[deed]}


class Mind:
    """A picture of the world, which holds a picture of each other person's."""

    def __init__(self, start, people, depth=4):
        self.places = {thing: (place, 1) for thing, place in start}
        self.of = {who: Mind(start, people - {who}, depth - 1) for who in people if depth}

    def learn(self, thing, news, views):
        """`views` says who else took it in, as this mind sees it, and how each of those saw it in turn."""
        self.places[thing] = news
        for who in views.keys() & self.of.keys():
            self.of[who].learn(thing, news, views[who])

    def inside(self, chain):
        return self.of[chain[0]].inside(chain[1:]) if chain else self


_MOTIVES = [["mislead", "humour"], ["inform", "reassure"]]
_FEELINGS = [["resigned", "relieved"], ["dismayed", "content"]]


def characters(text):
    """Grow a tree of minds, and hand each event down it."""
    (_, opening), *story = paragraphs(text)
    gathering = sentences(opening)[-1]
    people = re.findall(r"[A-Z]\w+", gathering)
    start = re.findall(r"the ([\w ]+?) went into the (.+?)(?:,| and|\.)", gathering.split(" as ")[1])
    world, eyes = Mind(start, set(people)), Mind(start, set(people), depth=1)
    room, motives, wishes, sightings = set(people), {}, {}, {}
    for number, paragraph in takewhile(lambda each: not each[1].startswith(OPENINGS["shows"]), story):
        move = whisper = None
        for sentence in sentences(paragraph):
            if not (named := mentions(people, sentence)):
                continue
            who, things = named[0], mentions(dict(start), sentence)
            place = things and re.findall(r"\b(?:in|into|to) the ([a-z' ]+?)(?=[,.]| would| made| was|$)", sentence)[-1]
            place = place and place.rpartition(" the ")[2]
            if things and len(named) == 2:
                whisper = (*named, things[0], place)
            elif re.search("wages|sleep|explaining|his word|her word|scheme", sentence):
                wishes[who, things[0]] = (place, True, number)
            elif re.search("hear the end|except|sweat|lose a friend|good name", sentence):
                wishes[who, things[0]] = (place, False, number)
            elif things:
                assert who in room
                open_view = {}
                open_view.update(dict.fromkeys(room, open_view))
                move = (things[0], (place, number), views := dict(open_view))
            elif re.search("through the|through a|passing outside", sentence):
                assert who not in room
                views[spy := who] = open_view
            elif re.search("watcher|spotted|recognised", sentence):
                views[who] = open_view | {spy: open_view}
            elif re.search("back|returned|In came|admit|in trooped", sentence):
                assert room.isdisjoint(named)
                room.update(named)
            else:
                assert room.issuperset(named)
                room.difference_update(named)
        if move:
            world.learn(*move)
            eyes.learn(*move)
            sightings[number] = {who: dict(mind.places) for who, mind in eyes.of.items()}
        if whisper:
            speaker, listener, thing, place = whisper
            own, supposed = (world.inside(chain).places[thing][0] for chain in ([speaker], [speaker, listener]))
            motives[number] = _MOTIVES[own == place][supposed == place]
            world.of[listener].learn(thing, (place, number), {speaker: {}})
            world.of[speaker].of[listener].learn(thing, (place, number), {})
    answers = {}
    for label, question in questions(text):
        asked = question.partition("?")[0]
        chain, thing = mentions(people, asked), "".join(mentions(dict(start), asked))
        if asked.startswith("Why"):
            number = int(asked.split()[-1])
            answers[label] = {"motive": motives[number], "cite": number}
        elif asked.startswith("What"):  # no rule gives these, so the scene is looked up
            field, scenes = ("shows", EMOTIONS) if "feel" in asked else ("aim", AIMS)
            number = int(asked.split()[-1])
            told = {text: key for key, texts in scenes.items() for text in texts}
            filled = {text.format(who=chain[0], **pronouns(chain[0])): key for text, key in told.items()}
            [key] = (key for text, key in filled.items() if f" {text}" in dict(story)[number])
            answers[label] = {field: key, "cite": number}
        elif asked.startswith("How"):
            place, wanted, number = wishes[chain[0], thing]
            hoped, found = ((mind.places[thing][0] == place) == wanted for mind in (world.inside(chain), world))
            answers[label] = {"feeling": _FEELINGS[hoped][found], "cite": number}
        elif then := re.match(r"By the end of paragraph (\d+)", asked):
            place, number = sightings[int(then[1])][chain[0]][thing]
            answers[label] = {"saw": place, "cite": number}
        else:
            place, number = world.inside(chain).places[thing]
            choices = options(question)
            answers[label] = (
                {"choice": choices[place], "evidence": number} if choices else {"thinks": place, "cite": number}
            )
    return answers
