"""The occasions and phrases of the stories. An excuse or a reason never tells who is where, or who knows what."""

import msgspec


class Occasion(msgspec.Struct, frozen=True):
    opening: str
    closing: str
    room: str
    peephole: str
    things: tuple[str, ...]
    places: tuple[str, ...]  # their names vary in length, so that the anchor's options can be balanced by it
    errands: tuple[str, ...]


OCCASIONS = (
    Occasion(
        "The lawyer was late, and old Mrs Ferreira's heirs had been left alone with her belongings for longer than "
        "was good for them.",
        "At last there were tyres on the gravel.",
        "study",
        "the French window",
        ("garnet ring", "bankbook", "war medal", "love letter"),
        ("urn", "bureau", "coal scuttle", "tea caddy", "piano stool", "sewing basket", "gramophone cabinet"),
        ("to look out for the lawyer", "to value the staircase", "to count the silver", "to weep where it would show"),
    ),
    Occasion(
        "On the eve of the county baking prize, nobody at Pruett's bakery trusted anybody else, and all of them were "
        "being extremely nice about it.",
        "Out in the square, the church clock began to strike.",
        "bakehouse",
        "the serving hatch",
        ("recipe card", "saffron jar", "entry form", "sugar rose"),
        ("crock", "dresser", "flour bin", "cake tin", "cold cupboard", "bread basket", "proving drawer"),
        ("to serve a customer", "to sign for the yeast", "to chase off the pigeons", "to see about the van"),
    ),
    Occasion(
        "The Marguerite had lain fogbound for three days, and her crew, having run out of card games, had taken to "
        "minding one another's business.",
        "Somewhere overhead, the fog began to thin.",
        "saloon",
        "the skylight",
        ("pay packet", "last cigar", "pocket compass", "harmonica"),
        ("keg", "locker", "sea chest", "kit bag", "biscuit tin", "chart drawer", "oilskin pocket"),
        ("to sound the foghorn", "to try the anchor chain", "to pump the bilge", "to glare at the weather"),
    ),
    Occasion(
        "It was the last day of term at St Brannock's, the children had been sent home, and the teachers were free at "
        "last to behave badly.",
        "Down the corridor, the caretaker started rattling his keys.",
        "staffroom",
        "the glass panel in the door",
        ("exam paper", "leaving present", "raffle money", "catapult"),
        ("desk", "satchel", "trophy cup", "paint box", "games hamper", "filing cabinet", "lost property box"),
        ("to let out the hamster", "to stack chairs", "to hunt for a register", "to take down the nativity"),
    ),
    Occasion(
        "Rain had cancelled the matinee at the Circus Valenti, and an idle circus is a dangerous thing.",
        "The drumming on the roof slackened, and stopped.",
        "costume wagon",
        "a knothole in the wall",
        ("new contract", "lucky coin", "silver whistle", "telegram"),
        ("drum", "trunk", "cash box", "hat box", "magic cabinet", "tuba case", "clown's boot"),
        ("to calm the horses", "to slacken the guy ropes", "to argue with the farmer", "to practise falling over"),
    ),
    Occasion(
        "The dig at Tell Amrin had one evening left to run, and the question of who had found what was no longer "
        "being discussed aloud.",
        "Far off on the desert road, the inspector's headlamps appeared.",
        "finds hut",
        "a gap in the shutters",
        ("gold earring", "field diary", "export permit", "carved seal"),
        ("jar", "crate", "tool box", "sand bucket", "map drawer", "typewriter case", "specimen chest"),
        ("to cover the trench", "to pay the driver", "to see to the generator", "to look at the sunset"),
    ),
)

START = (
    "{people} were all in the {room}, and all of them looked on as {things}.",
    "{people} had gathered in the {room}, and everybody watched as {things}.",
)
ERRANDS = (
    "to get some air",
    "to find an aspirin",
    "to look for a pencil",
    "to walk off a cramp",
    "to sulk in comfort",
    "to see what that noise was",
    "to wash {his} hands",
    "to be alone with {his} thoughts",
)
LEAVES = (
    "{who} went out {errand}.",
    "{who} made an excuse and left {errand}.",
    "With a sigh, {who} took {him}self off {errand}.",
    "{who} announced that {he} was going {errand}, and went.",
    "{who} stepped outside {errand}.",
    "The door closed behind {who}, who had gone {errand}.",
)
LEAVE_TOGETHER = (
    "A sharp word was said, and {people} walked out over it.",
    "There was a crash somewhere, and {people} ran out to enjoy it.",
    "{people} discovered that they were needed elsewhere, and filed out.",
    "Somebody began on an old anecdote, which drove {people} from the room.",
)
RETURN_TOGETHER = (
    "{people} came back in, not quite meeting anyone's eye.",
    "Footsteps approached, and in trooped {people}.",
    "Curiosity brought {people} back inside.",
    "{people} returned, in the middle of an argument.",
)
RETURNS = (
    "{who} came back in, looking innocent.",
    "{who} returned and asked what {he} had missed; nobody said.",
    "In came {who}, humming.",
    "{who} wandered back in and took the best seat.",
    "The door opened to admit {who}.",
    "{who} marched back in, in no better temper.",
    "Before long {who} was back, complaining of the draught.",
)
MOVES = (
    "{who} took the {thing} out of the {old} and put it in the {place}, {reason}.",
    "{who} moved the {thing} to the {place}, {reason}.",
    "{reason}, {who} transferred the {thing} to the {place}.",
    "{who} fished out the {thing}, turned it over once or twice, and shut it in the {place}.",
    '"This is no place for it," said {who}, and the {thing} went from the {old} into the {place}.',
    "{who} held the {thing} up to the light, sniffed, and stowed it in the {place}.",
    '"I shall feel easier this way," {who} said, dropping the {thing} into the {place}.',
    '"Who on earth chose the {old}?" asked {who}, and rehoused the {thing} in the {place}.',
    "{who} had been eyeing the {old} for some time, and now removed the {thing} to the {place}.",
    "{reason}, {who} tucked the {thing} away in the {place}.",
)
REASONS = (
    "muttering about the damp",
    "with the air of doing everyone a favour",
    "unable to leave well alone",
    "for no better reason than boredom",
    "declaring that somebody had to be sensible",
    "with a small, tight smile",
    "as solemn as a bishop",
    "on what {he} called a point of principle",
)
SPIES = (
    "{spy} saw the whole thing through {peephole}, and crept away.",
    "Outside, {spy} had chosen just that moment to peer through {peephole}, and missed nothing.",
    "{spy}, passing outside, stopped at {peephole} just long enough to take it all in.",
    "It was all observed, through {peephole}, by {spy}, who then tiptoed off.",
)
NOTICES = (
    "{noticer} alone caught sight of the watcher, and kept a straight face.",
    "Only {noticer} spotted who was looking in, and gave no sign of it.",
    "{noticer} recognised the face out there, and let nobody guess as much.",
)
ASIDES = {
    True: ("In a corner of the {room}", "Under cover of a coughing fit", "While pretending to tie a shoelace"),
    False: ("Outside", "Well away from the {room}", "Out of doors"),
}
WHISPERS = (
    '{aside}, {speaker} murmured to {listener}, "The {thing} is in the {place}."',
    '{aside}, {speaker} caught {listener} by the sleeve and whispered, "You\'ll find the {thing} in the {place}."',
    "{aside}, {speaker} confided to {listener} that the {thing} was in the {place}.",
    "{aside}, {speaker} breathed in {listener}'s ear, \"If it's the {thing} you want, it's in the {place}.\"",
    "{aside}, {speaker} quietly told {listener} that the {thing} lay in the {place}.",
)
LULLS = (
    "For a while there was nothing to do but listen to the wind.",
    "Tempers were not improving.",
    "Somebody's stomach rumbled.",
    "A moth had got in, and was making the most of it.",
    "The light was beginning to go.",
    "Time passed, without much enthusiasm.",
    "A dog barked a long way off.",
    "The talk turned to money, and hastily turned back.",
    "An old grievance was taken out and aired.",
    "Everybody agreed that there was no cause for suspicion.",
    "A pot of tea was made, and left to go cold.",
    "The silence grew almost companionable.",
)
STAKES = ("None of this was idle, for they had private reasons to care.", "Nor was that all.")
# Keyed by whether the person wishes the thing to be in the place.
WISHES = {
    True: (
        "{who} had bet a month's wages that the {thing} would end the day in the {place}.",
        "{who} would sleep that night only if the {thing} was in the {place}.",
        "Unless the {thing} was in the {place}, {who} would have a great deal of explaining to do.",
        "{who} had given {his} word that the {thing} would be found in the {place}, and {his} word was all {he} had.",
        "A small scheme of {who}'s would come to nothing if the {thing} was anywhere but in the {place}.",
    ),
    False: (
        "If the {thing} turned up in the {place}, {who} would never hear the end of it.",
        "{who} could bear to have the {thing} found anywhere except in the {place}.",
        "The thought of the {thing} lying in the {place} made {who}'s palms sweat.",
        "{who} stood to lose a friend if the {thing} was discovered in the {place}.",
        "So long as the {thing} was not in the {place}, {who}'s good name was safe.",
    ),
}
