"""The words and facts that questions are made from. A tuple of three tables is indexed by level."""

from collections.abc import Iterable


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _parse_tables(*levels: str) -> tuple[dict[str, str], ...]:
    """Parse each text of `key:value` pairs into a dict. A value `a|b` stands for two right answers."""
    return tuple(dict(pair.split(":") for pair in text.split()) for text in levels)


def listed(items: Iterable[object]) -> str:
    """Join the items with commas."""
    return ", ".join(map(str, items))


PEOPLE = _words(
    "Amara Bruno Carmen Dmitri Elena Farid Greta Hassan Ingrid Jonas Keiko Leila Mateo Nadia Omar Priya Quentin Rosa "
    "Stefan Tariq Ursula Viktor Wanda Xavier Yusuf Zofia Anders Bianca Chidi Dalia"
)
PET_NAMES = _words("Biscuit Pepper Mango Ziggy Noodle Pickle Waffles Clover Domino Pebble Truffle Comet Bramble Fudge")
PETS = _words("dog cat rabbit parrot hamster tortoise")
CITIES = _words("Lyon Porto Osaka Leeds Turin Denver Perth Bergen Krakow Seville Mombasa Calgary Busan Hamburg Cusco")
JOBS = _words("baker nurse pilot teacher plumber dentist farmer librarian chemist tailor")
COLOURS = _words("red blue green yellow purple black white brown pink")
THINGS = _words("lamp kettle ladder basket pillow candle mirror bucket blanket wallet helmet notebook teapot rug")
GROCERIES = _words("bread milk rice butter cheese flour honey pasta coffee sugar salt yogurt jam vinegar cereal soap")
PLACES = _words("kitchen garage attic cellar hallway bedroom bathroom shed pantry")
TOPICS = _words("river forest winter bicycle library mountain garden ocean train market bridge desert island castle")
DAYS = _words("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
MONTHS = _words("January February March April May June July August September October November December")
ORDINALS = _words("first second third fourth fifth sixth seventh eighth")
SIGNALS = _words("Cheers Onward Bravo Ahoy Huzzah Voila Presto Aloha Eureka Bingo")
GROUPS = {
    "fruit": _words("apple banana cherry grape lemon peach pear plum apricot melon"),
    "animal": _words("tiger panda otter camel zebra sheep wolf badger giraffe monkey"),
    "tool": _words("hammer wrench chisel screwdriver shovel drill spade rake"),
    "vehicle": _words("truck bus tram scooter van tractor taxi motorcycle"),
    "musical instrument": _words("violin flute trumpet piano guitar cello harp clarinet"),
}
MEMBERS = tuple(word for words in GROUPS.values() for word in words)
BY_LENGTH = (
    _words("map sun pen cup fox jar hat owl bed log fig rug"),
    _words("plant brick cloud frost storm chair lemon sugar tiger crown flame"),
    _words("blanket harvest lantern picture monster dolphin kingdom cabinet whisper problem"),
)
REPETITIVE = _words(
    "banana letter pepper coffee bubble cocoa tomato window rabbit assess referee parallel tomorrow committee "
    "necessary bookkeeper possession engineering independence"
)
CAPITALS = _parse_tables(
    "France:Paris Italy:Rome Spain:Madrid Japan:Tokyo Germany:Berlin Russia:Moscow China:Beijing Egypt:Cairo "
    "Greece:Athens England:London Ireland:Dublin Portugal:Lisbon",
    "Norway:Oslo Poland:Warsaw Austria:Vienna Kenya:Nairobi Peru:Lima Thailand:Bangkok Hungary:Budapest Cuba:Havana "
    "Finland:Helsinki Sweden:Stockholm Denmark:Copenhagen Chile:Santiago",
    "Australia:Canberra Canada:Ottawa Turkey:Ankara Morocco:Rabat Nigeria:Abuja Vietnam:Hanoi Pakistan:Islamabad "
    "Slovenia:Ljubljana Ghana:Accra Uruguay:Montevideo Latvia:Riga Ecuador:Quito",
)
OPPOSITES = _parse_tables(
    "hot:cold|cool big:small|little|tiny up:down fast:slow|slowly wet:dry day:night|nighttime early:late "
    "full:empty|hungry inside:outside",
    "heavy:light|lightweight buy:sell push:pull deep:shallow|superficial remember:forget win:lose|loss|defeat "
    "wide:narrow|thin asleep:awake",
    "maximum:minimum import:export ascend:descend exterior:interior|inside|internal|inner majority:minority "
    "optimist:pessimist vertical:horizontal concave:convex inhale:exhale",
)
PAST_TENSES = _parse_tables(
    "go:went eat:ate see:saw run:ran take:took give:gave come:came make:made",
    "teach:taught catch:caught bring:brought swim:swam freeze:froze throw:threw drive:drove think:thought",
    "seek:sought flee:fled cling:clung forsake:forsook grind:ground withdraw:withdrew arise:arose fling:flung",
)
_ADJECTIVES = _words("quiet young tired clever cheerful tall patient curious")
_VERBS = _words("carried cleaned dropped found borrowed bought moved packed")
_ENDINGS = ("before lunch", "after dark", "last night", "this morning", "during breakfast", "on holiday")
SENTENCE_SLOTS = (("the",), _ADJECTIVES, JOBS, _VERBS, ("my", "our", "her", "his"), COLOURS, THINGS, _ENDINGS)
SMALL_TALK = (
    ("It has been raining here all day.", "That sounds like a good excuse to stay in."),
    ("Any tip for sleeping better?", "Go to bed at the same time each night."),
    ("I might take up painting.", "Watercolours are a cheap way to start."),
    ("How do I keep herbs fresh?", "Stand them in a glass of water."),
    ("I went for a long walk earlier.", "I hope it cleared your head."),
    ("What is a good way to learn a language?", "Practise a little, and do it often."),
    ("My neighbour is learning the drums.", "Earplugs may be a wise purchase."),
    ("How can I stop losing my socks?", "Wash them together in a mesh bag."),
)
