"""The houses and phrases of the accounts. Only the phrases for deeds and links may say anything of time."""

import msgspec

Chores = tuple[tuple[str, str], ...]  # what was done, and an aside on it


class House(msgspec.Struct, frozen=True):
    opening: str
    closing: str
    places: tuple[str, ...]
    things: tuple[str, ...]
    chores: Chores


HOUSES = (
    House(
        "The Alhambra Theatre had never lost a first night until this one, and the insurers sent me to learn how a "
        "company could spend a whole day preparing and still not find its own props. Nobody there owned a watch.",
        "I wrote to the insurers that there had been no thief, only a company in which everybody tidied. The play "
        "opened a night late and ran for a year.",
        ("foyer", "green room", "paint shop", "wardrobe", "rehearsal room", "gallery", "orchestra pit"),
        ("tin crown", "stuffed raven", "prompt book", "duelling sword", "wig stand"),
        (
            ("tuned the piano", "which takes the damp personally"),
            ("tested the trapdoor", "with a sandbag standing in for the tenor"),
            ("folded the programmes", "misprint and all"),
            ("patched the backcloth", "where a ladder had gone through the moon"),
        ),
    ),
    House(
        "The wedding at the Heron Inn went off well enough, apart from the quarrel about who had mislaid what. As the "
        "only guest related to neither family, I was asked to hear everybody out and settle it.",
        "I ruled that nobody was to blame, which offended both families equally. They have been on excellent terms "
        "ever since.",
        ("taproom", "cellar", "boathouse", "scullery", "upstairs parlour", "barn", "summer house"),
        ("cake stand", "guest book", "fiddle case", "punch bowl", "flower basket"),
        (
            ("iced the buns", "in a pink that the bride had expressly forbidden"),
            ("hung the bunting", "or as much of it as the mice had spared"),
            ("tapped the cider", "purely to see that it was sound"),
            ("groomed the pony", "an animal with no sense of occasion"),
        ),
    ),
    House(
        "When the gale stopped every clock at Skarra weather station, the day's log was left a blank, and head office "
        "does not accept blanks. I came over on the supply boat to fill it in from what the crew could remember.",
        "The log that I sent in had more perhapses than head office cared for. It was returned with a request for "
        "exact times, and I believe it is still in my coat.",
        ("galley", "radio room", "generator shed", "bunkhouse", "loft", "laboratory", "drying room"),
        ("barometer", "medicine chest", "signal lamp", "chart case", "tool roll"),
        (
            ("launched the balloon", "and good luck to it in that wind"),
            ("emptied the rain gauge", "mostly down my own sleeve"),
            ("spliced the aerial", "with fingers I could not feel"),
            ("lashed the dinghy", "which had ideas of leaving without us"),
        ),
    ),
    House(
        "My great-aunt left her vineyard to whichever of her household had been most useful on the last day of the "
        "harvest, and left me the job of finding out. I took a notebook up the hill and was given a lot of wine.",
        "I divided the estate equally, since I could prove nothing else. I have come to think that my great-aunt "
        "knew I would.",
        ("press house", "chapel", "kitchen", "tasting room", "dovecote", "cooper's workshop", "shed"),
        ("harvest ledger", "copper funnel", "picnic hamper", "brass kettle", "accordion"),
        (
            ("scrubbed the vats", "a job that nobody ever fights me for"),
            ("paid the pickers", "who count faster than I do"),
            ("sharpened the shears", "all nineteen pairs"),
            ("shooed the geese", "not that they took it as final"),
        ),
    ),
    House(
        "The town museum reopened with four labels and nothing above them, and the mayor wanted a name. I am only the "
        "archivist, but I am thought to be good at putting things in order, so the inquiry fell to me.",
        "Everything turned up in the end, under a dust sheet or behind a door. The mayor never got his name, and had "
        "to make do with a plaque.",
        ("map room", "attic", "strongroom", "lecture hall", "cloakroom", "fossil gallery", "office"),
        ("bronze helmet", "model ship", "star globe", "clay lamp", "beetle cabinet"),
        (
            ("dusted the whale", "rib by rib"),
            ("typed the catalogue", "on a machine that has no letter e"),
            ("waxed the parquet", "a little too well, as the mayor can tell you"),
            ("unpacked the postcards", "every one of them of the wrong town"),
        ),
    ),
    House(
        "Snow shut the pass for a week, and by the fourth day the people stranded at the Marmot Lodge had nothing left "
        "to argue about but the first. To keep the peace I offered to take down everybody's version.",
        "The plough reached us just as I was ready to read out my findings. I have never seen a building empty so "
        "quickly.",
        ("boot room", "pantry", "sauna", "dormitory", "reading room", "woodshed", "glassed veranda"),
        ("chess set", "paraffin heater", "coil of rope", "gramophone", "soup kettle"),
        (
            ("thawed the pump", "with a candle and some plain speaking"),
            ("shovelled the steps", "for all the good it did"),
            ("rationed the chocolate", "and have not been forgiven"),
            ("mended the sledge", "using most of a chair"),
        ),
    ),
)

CHORES: Chores = (
    ("lit the stove", "at the cost of half a box of matches"),
    ("fed the cat", "whatever it may have told you"),
    ("swept the stairs", "since no one else seems able to see dirt"),
    ("changed the fuse", "mostly by feel"),
    ("oiled the hinges", "because that squeak was getting into my dreams"),
    ("sorted the post", "which was mostly bills"),
    ("made the coffee", "strong enough to stand the spoon in"),
    ("watered the ferns", "out of pity more than hope"),
    ("bolted the shutters", "and lost a thumbnail doing it"),
    ("counted the spoons", "for reasons I would rather not go into"),
    ("cleared the gutter", "and I don't recommend it"),
    ("telephoned the doctor", "about a private matter"),
    ("set the mousetraps", "though my heart was not in it"),
    ("polished the mirrors", "which is dispiriting work at my age"),
    ("burned the rubbish", "and a good glove along with it"),
    ("peeled the potatoes", "a whole sack of them"),
    ("bled the radiators", "which groaned like cattle"),
    ("aired the rugs", "and felt the better for it"),
)

START = (
    "On one point they all agreed: the day had begun with {things}.",
    "This much was not in dispute, that the day had begun with {things}.",
    "An inventory showed that the day had begun with {things}.",
)
MEETING = (
    "{who} received me with {his} arms folded.",
    "I found {who} eating an apple, and {he} went on eating it.",
    "{who} had clearly been rehearsing.",
    "{who} would talk only while walking, so we walked.",
    "It took some coaxing to get a word out of {who}.",
    "{who} came looking for me, anxious to be believed.",
    "{who} cleared a chair for me and stayed standing.",
    "{who} thought the whole inquiry a great joke.",
    "{who} had a cold, and resented me for not having one.",
)
PAUSE = (
    "{who} watched my pencil until it caught up.",
    "Somewhere a door banged, and {who} lowered {his} voice.",
    "I asked if that was all. {who} looked hurt.",
    "{who} frowned at the ceiling for a while.",
    "I turned the page, and {who} took it as encouragement.",
    "{who} broke off to hunt for a handkerchief.",
    "I must have looked doubtful, for {who} leaned closer.",
    "{who} counted something off on {his} fingers.",
    "We were interrupted, and {who} waited with great patience.",
    "{who} rubbed {his} eyes and went on.",
)
FIRST = ("To begin with, {deeds}.", "To start my day, {deeds}.", "First of all {deeds}.", "For a start, {deeds}.")
LATER = (
    "After that {deeds}.",
    "Then {deeds}.",
    "Later on {deeds}.",
    "Next {deeds}.",
    "With that behind me, {deeds}.",
    "Afterwards {deeds}.",
)
LAST = (
    "I'll work backwards, it's easier. To end my day, {deeds}.",
    "The end is what I remember best. Last of all {deeds}.",
    "Let me start from the wrong end. To finish with, {deeds}.",
)
EARLIER = (
    "Before that {deeds}.",
    "Earlier still, {deeds}.",
    "Going further back, {deeds}.",
    "Some while before all that, {deeds}.",
)
TWO_DEEDS = (
    "I {first} and then {second}",
    "I {second}, having already {first}",
    "I {second}, but not until I had {first}",
    "I {first}, and in due course {second}",
    "I {first} before I {second}",
)
CARRIED = ("carried", "moved", "brought", "lugged", "shifted", "hauled")
MOVE_ASIDES = (
    "where any sensible person would look for it",
    "to get it out of harm's way",
    "and it is heavier than it looks",
    "feeling rather pleased with myself",
    "since it was only gathering dust",
    "as anyone would have done",
    "because I was tired of walking into it",
    "meaning it as a kindness",
    "and nobody held a door for me",
    "thinking that it would be wanted there",
    "and got no thanks for it",
    "as I thought I had been told to",
    "barking my shin on the way",
)
OTHER_FIRST = (
    "By the time I {mine}, {other} had already {theirs}.",
    "I know that {other} {theirs} before I {mine}, for I was told so in no uncertain terms.",
    "It was only after {other} had {theirs} that I {mine}.",
    "Mind you, I had not yet {mine} when {other} {theirs}.",
    "I waited until {other} had {theirs}, and only then {mine}.",
)
OTHER_SECOND = (
    "{other} had not yet {theirs} when I {mine}, I'll swear to that.",
    "You may hear otherwise, but I {mine} before {other} {theirs}.",
    "When {other} {theirs}, I had already {mine}.",
    "And put down that {other} {theirs} after I had {mine}.",
)
UNDONE = (
    "I did think of taking the {thing} to the {place}, but I never got round to it.",
    "If they tell you I took the {thing} to the {place}, it isn't so.",
    "Somebody ought to have taken the {thing} to the {place}, and nobody did.",
)
