"""The posts and phrases of a night shift."""

POSTS = (
    "The customs post at Varna Gap saw perhaps three travellers on a winter night, and made each of them last.",
    "Since the new bridge opened, hardly anybody had used the customs house at the old Selm ferry.",
    "The frontier at Dry Wells was a painted pole with two hundred miles of sand on either side.",
    "At Port Ansgar the customs shed stood at the end of the mole, where the sea could get at it from three sides.",
    "The night train stopped at Kolodny for as long as the customs pleased, and the customs were hard to please.",
)
TRAVELLERS = ("an elderly beekeeper", "a travelling dentist", "a retired soprano", "a very tall nun", "a piano tuner")
CARGOES = ("crate", "steamer trunk", "wicker hamper", "cello case", "tea chest")
FINDS = (
    "a tortoise, wide awake",
    "forty alarm clocks, all going",
    "a goose in a knitted waistcoat",
    "a clockwork orchestra the size of a loaf",
    "a litter of kittens and their indignant mother",
)
ROLES = ("inspector", "clerk", "searcher", "cashier", "interpreter", "sentry", "porter")
CLOTHES = (
    "yellow oilskin",
    "fur hat",
    "green muffler",
    "grey greatcoat",
    "leather apron",
    "red cardigan",
    "peaked cap",
)
NOTEBOOKS = ("daybook", "message pad")
RECORDERS = ("black recorder", "silver recorder", "pocket recorder")

LINKS = (
    "Every sound from the yard reached the hall by radio, from the office by telephone, and from the gate by intercom."
)
POSTED = (
    "{who}, the {role}, began the night {at} in the {clothing}.",
    "The {role} was {who}, who had the {clothing} on and was {at}.",
    "{at}, wearing the {clothing}, was {who} the {role}.",
    "{who} had signed on as {role}, put on the {clothing} and settled down {at}.",
)
ABSENT = (
    "{who} was at home with a cold.",
    "Everybody missed {who}, who had retired in the spring.",
    "A postcard from {who}, now posted to the coast, was pinned over the stove.",
    "{who} should have been there, but had gone to a wedding.",
)
EVENINGS = (
    "The evening began slowly, and the staff amused themselves as they usually did.",
    "They had worked together so long that they traded jobs and clothes as other people trade gossip.",
    "With nothing yet to inspect, the shift fell into its old restless habits.",
)
LULLS = (
    "Nobody could think of an answer to that.",
    "There was a thoughtful silence.",
    "This was felt to be true, but no help.",
    "The stove creaked, and the night wore on.",
    "It got a laugh, though not a large one.",
    "They had all heard it before.",
    "On that, at least, there was agreement.",
    "The clock took its time over the next quarter of an hour.",
    "Somewhere a shutter banged.",
    "The matter was allowed to rest there.",
)
BY_ROLE = ("the {role}",)
BY_CLOTHING = ("the officer in the {clothing}", "the one wearing the {clothing}")
WALKS = (
    "{who} went off to the {place}, {why}.",
    "{why}, {who} walked over to the {place}.",
    "{who} made for the {place}, {why}.",
    "{why}, {who} moved to the {place}.",
)
WHYS = (
    "yawning",
    "in search of a warmer spot",
    "for a change of scene",
    "grumbling about the hours",
    "hoping to look busy",
    "with a mug in each hand",
    "to keep from nodding off",
)
TRADES_ROLES = (
    "The roster called for {who} and {other} to exchange jobs, and they did.",
    "{who} lost a bet, and had to trade jobs with {other}.",
    "{who} and {other} swapped jobs, each sure of having the better of it.",
    "Pleading a headache, {who} changed jobs with {other}.",
    '"You try it, then," snapped {who}, and exchanged jobs with {other} on the spot.',
    "To settle an old debt, {who} switched jobs with {other}.",
)
TRADES_CLOTHES = (
    "{who}, who was cold, talked {other} into an exchange of clothes.",
    "{who} and {other} swapped clothes, to the advantage of neither.",
    "Complaining of an itch, {who} traded clothes with {other}.",
    "On the toss of a coin, {who} changed clothes with {other}.",
    '"That would look better on me," said {who}, and swapped clothes with {other} to prove it.',
)
DECLINED = (
    "{who} offered to swap jobs with {other}, but was laughed at and refused.",
    "{who} hinted at an exchange of clothes, but {other} would not hear of it.",
    "{who} thought of going to the {place}, and thought better of it.",
)
COMPOSES = {
    "quoted": (
        "{who} wrote a line in the {carrier}.",
        "{who} had an idea, and jotted it down in the {carrier}.",
        "{who} licked a pencil and added something to the {carrier}.",
    ),
    "recorded": (
        "{who} muttered something into the {carrier}.",
        "Fond of posterity, {who} dictated a remark to the {carrier}.",
        "{who} spoke a few private words into the {carrier}.",
    ),
    "synthetic": (
        "{who} typed a sentence for the {carrier} to say in the voice of {other}.",
        "For a joke, {who} keyed some words into the {carrier} and set it to imitate {other}.",
        "{who} gave the {carrier} a typed message, choosing {other} for its voice.",
    ),
}
SPEAKS = (
    '{line}," said {who}.',
    '{line}," {who} remarked.',
    '{who} considered, and said, {line}."',
    '{line}," sighed {who}.',
    'It was {who} who said, {line}."',
)
READS = (
    '{who} opened the {carrier} and read out, {line}."',
    '{line}," read {who} from the {carrier}.',
    '{who} found the place in the {carrier} and recited, {line}."',
)
PLAYS = (
    '{who} switched on the {carrier}. {line}," it said.',
    '{line}," announced the {carrier}, when {who} pressed its button.',
    '{who} played the {carrier}, and out came: {line}."',
    'By way of comment, {who} set the {carrier} going: {line}."',
)
