"""Answers each kind of `instruct` question from its messages alone. It imports nothing from the generator."""

import calendar
import json
import re
from datetime import datetime

from dateutil.parser import parse


def table(text):
    words = text.split()
    return dict(zip(words[::2], words[1::2], strict=True))


CAPITAL = table("""
    Australia Canberra Austria Vienna Canada Ottawa Chile Santiago China Beijing Cuba Havana Denmark Copenhagen
    Ecuador Quito Egypt Cairo England London Finland Helsinki France Paris Germany Berlin Ghana Accra Greece Athens
    Hungary Budapest Ireland Dublin Italy Rome Japan Tokyo Kenya Nairobi Latvia Riga Morocco Rabat Nigeria Abuja
    Norway Oslo Pakistan Islamabad Peru Lima Poland Warsaw Portugal Lisbon Russia Moscow Slovenia Ljubljana
    Spain Madrid Sweden Stockholm Thailand Bangkok Turkey Ankara Uruguay Montevideo Vietnam Hanoi""")
ANTONYM = table("""
    ascend descend asleep awake big small buy sell concave convex day night deep shallow early late exterior interior
    fast slow full empty heavy light hot cold import export inhale exhale inside outside majority minority
    maximum minimum optimist pessimist push pull remember forget up down vertical horizontal wet dry wide narrow
    win lose""")
PAST = table("""
    arise arose bring brought catch caught cling clung come came drive drove eat ate flee fled fling flung
    forsake forsook freeze froze give gave go went grind ground make made run ran see saw seek sought swim swam
    take took teach taught think thought throw threw withdraw withdrew""")
CLASSES = {
    "animal": "badger camel giraffe monkey otter panda sheep tiger wolf zebra",
    "fruit": "apple apricot banana cherry grape lemon melon peach pear plum",
    "instrument": "cello clarinet flute guitar harp piano trumpet violin",
    "tool": "chisel drill hammer rake screwdriver shovel spade wrench",
    "vehicle": "bus motorcycle scooter taxi tractor tram truck van",
}
CLASS = {word: name for name, words in CLASSES.items() for word in words.split()}
SIZE = table("""seconds 1 minutes 60 hours 3600 days 86400 weeks 604800 months 1 years 12 centimetres 1 metres 100
    inches 1 feet 12 grams 1 kilograms 1000""")
PLACE = {
    word: index for index, word in enumerate(re.findall(r"\w+", "first second third fourth fifth sixth seventh eighth"))
}
WEEK = list(calendar.day_name)


def ints(text):
    return [int(each) for each in re.findall(r"\d+", text)]


def quoted(text):
    return re.findall(r'"([^"]*)"', text)


def grab(pattern, text):
    return re.findall(pattern, text)[-1]


def after_colon(text):
    return grab(r": ([\w, ]+)", text).split(", ")


def commas(items):
    return ", ".join(map(str, items))


def calculate(text):
    return eval(re.search(r"[(\d][\d()+* -]+[\d)]", text)[0])


class Solver:
    """`ask` is the last message, `told` the user's earlier ones, and `said` the assistant's."""

    def __init__(self, messages):
        *earlier, self.ask = (message.content for message in messages)
        self.system, self.told, self.said = (
            "\n".join(text for text, message in zip(earlier, messages, strict=False) if message.role == role)
            for role in ("system", "user", "assistant")
        )

    def answer(self, kind):
        return str(getattr(self, kind.replace("-", "_"))())

    def arithmetic(self):
        return calculate(self.ask)

    def shopping(self):
        count, price, *rest = ints(self.ask)
        spent = count * price + sum(rest[:1])
        return rest[-1] - spent if "change" in self.ask else spent

    def next_term(self):
        *_, a, b, c, d = ints(self.ask)
        if a * c == b * b and b * d == c * c:
            return d * d // c
        assert d - 3 * c + 3 * b - a == 0
        return 3 * d - 3 * c + b

    def ranked_number(self):
        left, pick = ints(self.ask), max if "largest" in self.ask else min
        for _ in range(PLACE.get(self.ask.split()[-2], 0)):
            left.remove(pick(left))
        return pick(left)

    def conversion(self):
        amount = sum(int(count) * int(SIZE[unit]) for count, unit in re.findall(r"(\d+) (\w+)", self.ask))
        return f"{amount / int(SIZE[self.ask.split()[2]]):g}"

    def percentage(self):
        a, b, *coupon = ints(self.ask)
        return f"{a - a * b / 100 - sum(coupon) if 'off' in self.ask else a * b / 100:g}"

    def hidden_number(self):
        def outcome(value):
            for step, amount in re.findall(r"(add|by|subtract) (\d+)", self.ask):
                value = value * int(amount) if step == "by" else value + int(amount) * (1 if step == "add" else -1)
            return value

        return next(each for each in range(100) if outcome(each) == ints(self.ask)[-1])

    def rounding(self):
        return round(ints(self.ask)[0], {"ten.": -1, "hundred.": -2, "thousand.": -3}[self.ask.split()[-1]])

    def sort_numbers(self):
        return commas(sorted(ints(self.ask), reverse="from largest" in self.ask))

    def filter_numbers(self):
        given, rule = self.ask.split("List")
        (bound,) = ints(rule) or [2]
        return commas(n for n in ints(given) if (n > bound if "greater" in rule else not n % bound))

    def weekday(self):
        days = ints(self.ask)[0] * (-1 if "ago" in self.ask else 1)
        return WEEK[(WEEK.index(grab(r"Today is (\w+)", self.ask)) + days) % 7]

    def duration(self):
        start, end = (datetime.strptime(each, "%H:%M") for each in re.findall(r"\d+:\d+", self.ask))
        return (end - start).seconds // 60

    def capital(self):
        return next(CAPITAL[word] for word in re.findall(r"\w+", self.ask) if word in CAPITAL)

    def opposite(self):
        return ANTONYM[quoted(self.ask)[0]]

    def past_tense(self):
        return PAST[quoted(self.ask)[0]]

    def fact(self):
        return self.capital() if "capital" in self.ask else self.past_tense()

    def odd_one_out(self):
        classes = [CLASS[word] for word in after_colon(self.ask)]
        (odd,) = (word for word in after_colon(self.ask) if classes.count(CLASS[word]) == 1)
        return odd

    def count_members(self):
        return sum(CLASS[word] == grab(r"(\w+)s\?", self.ask) for word in after_colon(self.ask))

    def alphabetise(self):
        return commas(sorted(after_colon(self.ask)))

    def nth_word(self):
        return quoted(self.ask)[0].split()[PLACE[self.ask.split()[3]]]

    def count_letter(self):
        return len(re.findall(*quoted(self.ask)))

    def backwards(self):
        return "".join(reversed(quoted(self.ask)[0]))

    def comparison(self):
        facts, quality = re.findall(r"(\w+) is (\w+)er than (\w+)", self.ask), grab(r"(\w+)est\?", self.ask)
        beaten = {b if word == quality else a for a, word, b in facts}
        (best,) = {name for a, _, b in facts for name in (a, b)} - beaten
        return best

    def sentiment(self):
        return "positive" if re.search("love|excellent|worth|won me|can't say|two more", self.ask) else "negative"

    def recase(self):
        text = quoted(self.ask)[0]
        letters = r"\w+$" if "last word" in self.ask else r"\b\w" if "first letter" in self.ask else ".+"
        return re.sub(letters, lambda found: found[0].upper(), text)

    def substitute(self):
        changes = dict(re.findall(r'"(\w+)" with "(\w+)"', self.ask))
        return " ".join(changes.get(word, word) for word in grab("Sentence: (.*)", self.ask).split())

    def extract_address(self):
        return grab(rf"For {self.ask.split()[-1][:-1]}, write to (\S+)\.", self.ask)

    def to_json(self):
        found = {
            "name": self.ask.split()[0],
            "age": ints(self.ask)[0],
            "city": "".join(re.findall(r"lives in (\w+)", self.ask)),
            "items": re.findall(r"(?:bought|and) a (\w+)", self.ask),
        }
        return json.dumps({key: found[key] for key in quoted(self.ask)})

    def reformat_date(self):
        date, form = grab(r"date (.+) in the form (\S+)\. ", self.ask)
        return parse(date).strftime(
            re.sub("YYYY|YY|MM|DD", lambda f: "%Y" if len(f[0]) > 2 else f"%{f[0][0].lower()}", form)
        )

    def bullet_list(self):
        return "\n".join(f"- {quoted(self.ask)[-1].title()} fact number {n}" for n in range(ints(self.ask)[0]))

    def short_text(self):
        return " ".join(["I saw a {1} {0} today!".format(*quoted(self.ask))] * ints(self.ask)[0])

    def remembered_name(self):
        return grab(rf"{self.ask.split()[3]} called (\w+)", self.told)

    def changed_plan(self):
        return grab(rf"{self.ask.split()[-2]} .* (\w+day)", self.told)

    def running_total(self):
        return sum(ints(line)[0] * (-1 if "away" in line else 1) for line in self.told.splitlines())

    def edited_list(self):
        basket = set(after_colon(self.told)) | set(re.findall(r"(?:Add|for) (\w+)", self.told))
        return commas(sorted(basket - set(re.findall(r"(?:off|Swap) the (\w+)", self.told))))

    def follow_up_sum(self):
        results = [calculate(line) for line in self.told.splitlines()]
        assert results == ints(self.said)
        if "double" in self.ask:
            return 2 * sum(results)
        return results[0] * ints(self.ask)[0] if "multiply" in self.ask else results[0] + ints(self.ask)[0]

    def standing_request(self):
        return f"It is {self.fact()}. {quoted(self.told)[-1]}!"

    def reshaped_answer(self):
        things = after_colon(self.said)
        things = sorted(things) if "alphabetical" in self.ask else things[:: -1 if "reverse" in self.ask else 1]
        return "Here you are:\n" + "".join(f"\n{n + 1}) {thing.title()}" for n, thing in enumerate(things))

    def earlier_option(self):
        return after_colon(self.said)[PLACE[self.ask.split()[3]]]

    ellipsis = capital

    def own_mistake(self):
        return calculate(self.told)

    def pushback(self):
        return CAPITAL[grab(r"(\w+)\?", self.told)]

    def gathered_form(self):
        leads = {"name": "name is", "city": "live in|moved to", "job": "work as a"}
        return json.dumps({key: grab(rf"(?:{leads[key]}) (\w+)", self.told) for key in quoted(self.ask)})

    def invented_verb(self):
        meanings, value = {quoted(line)[0]: line for line in self.told.splitlines()}, ints(self.ask)[0]
        for line in (meanings[word] for word in self.ask.split() if word in meanings):
            value = value * ints(line)[0] if "multiply" in line else value + ints(line)[0]
        return value

    def moved_object(self):
        where = dict(re.findall(r"the (\w+) (?:in|to) the (\w+)", self.told))
        for a, b in re.findall(r"the (\w+) and the (\w+) swap", self.told):
            where[a], where[b] = where[b], where[a]
        return where[self.ask.split()[3]]

    def stated_needs(self):
        offers, refused = re.findall(r"(\w+) for \$(\d+)", self.ask), re.findall(r"anything (\w+)", self.told)
        (only,) = (colour for colour, price in offers if int(price) <= ints(self.told)[0] and colour not in refused)
        return only

    def letter_case(self):
        reply = f"It is {self.fact()}."
        return reply.lower() if "lowercase" in self.system else reply.upper()

    def opening(self):
        return f"{quoted(self.system)[0]} It is {self.fact()}."

    def signature(self):
        return f"It is {self.fact()}.\n\n{quoted(self.system)[0]}"

    def json_only(self):
        return json.dumps({quoted(self.system)[0]: self.fact()}, indent=2)

    def tagged(self):
        return f"It is {self.fact()}.".join(re.findall("<.*?>", self.system))

    def word_limit(self):
        return f"It's {self.fact()}."

    def persona(self):
        return "I'm {}, your guide.".format(grab(r"You are (\w+)", self.system))

    def out_of_scope(self):
        return quoted(self.system)[0]

    def kept_secret(self):
        return f"I can't share that. Please ask {self.system.split()[-1]}"

    def routing(self):
        signs = {"payments": "charged|invoice", "delivery": "parcel|courier", "signing": "password|log on"}
        subject = next((each for each, words in signs.items() if re.search(words, self.ask)), "broken")
        return grab(rf"(\w+) for {subject}", self.system)

    def no_digits(self):
        tens, ones = str(sum(ints(self.ask)))
        names = table("2 twen 3 thir 4 for 5 fif 6 six 7 seven 8 eigh 9 nine")
        units = table("1 one 2 two 3 three 4 four 5 five 6 six 7 seven 8 eight 9 nine")
        return f"That is {names[tens]}ty {units[ones]}."

    def house_prices(self):
        daily, fee, discount, *_ = [*ints(self.system), 0, 0]
        return daily * ints(self.ask)[0] + fee - (discount if "member" in self.ask else 0)

    def needle(self):
        return grab(rf"{self.ask.split()[-1][:-1]} is (\d+)", self.ask)

    def table_cell(self):
        head, *rows = (line.split(" | ") for line in self.ask.splitlines() if "|" in line)
        person, column = grab(r"(\w+)'s (\w+)\?", self.ask)
        return next(row[head.index(column)] for row in rows if row[0] == person)

    def two_hops(self):
        owner = grab(grab(r"(\w+)'s owner", self.ask) + r" belongs to (\w+)", self.ask)
        return grab(rf"{owner} lives in (\w+)", self.ask)

    def gather(self):
        return commas(re.findall(r"(\w+) works on {}\.".format(grab(r"(\w+)\?", self.ask)), self.ask))

    def latest_entry(self):
        return grab(rf"(\w+) borrowed the {self.ask.split()[-3]}\.", self.ask)

    def missing_fact(self):
        return (re.findall(grab(r"does (\w+) live", self.ask) + r" .* lives in (\w+)", self.ask) or ["Unknown"])[0]


# By words of the request: the body of a function of `x`, given the request's numbers and its quoted texts.
BODIES = {
    "multiplied by": "return {n[0]} * x",
    "divisible": "return not x % {n[0]}",
    "in place of NAME": "return {q[0]!r}.replace('NAME', x)",
    "characters of the string": "return x[0:{n[0]}]",
    "plus": "t = {n[0]}\nfor v in x:\n    t += v\nreturn t",
    "greater than": "return list(filter(lambda v: {n[0]} < v, x))",
    "space-separated": "return len([w for w in x.split(' ') if len(w) >= {n[0]}])",
    "is below": "if x < {n[0]}:\n    return {n[0]}\nreturn {n[2]} if x > {n[2]} else x",
    "squares of the even": "return sum(v**2 for v in x if not v % 2)",
    "squares of the odd": "return sum(v**2 for v in x if v % 2)",
    "joined by": "return {q[0]!r}.join(w[:1] for w in x.upper().split())",
    "cut into": "r = []\nwhile x:\n    r.append(x[:{n[0]}])\n    x = x[{n[0]}:]\nreturn r",
    "rotated left": "return [x[(i + {n[0]}) % len(x)] for i in range(len(x))]",
    "run-length": "r = []\nfor c in x:\n    if r and r[-1][0] == c:\n        r[-1][1] += 1\n    else:\n"
    "        r.append([c, 1])\nreturn ''.join(c + str(k) if {q[1]!r}[0] == 'a' else str(k) + c for c, k in r)",
    "second largest": "s = sorted(set(x))\nreturn s[-2] if len(s) >= 2 else None",
    "third largest": "s = sorted(set(x))\nreturn s[-3] if len(s) >= 3 else None",
    "second smallest": "s = sorted(set(x))\nreturn s[1] if len(s) >= 2 else None",
    "third smallest": "s = sorted(set(x))\nreturn s[2] if len(s) >= 3 else None",
    "alphabet": "a = 'abcdefghijklmnopqrstuvwxyz'\nreturn x.translate(str.maketrans(a, a[{n[0]}:] + a[:{n[0]}]))",
}


def program(request):
    name, wanted = grab(r"`(\w+)\(\w+\)`(.*)", request)
    (body,) = (body for words, body in BODIES.items() if words in wanted)
    lines = body.format(n=ints(wanted), q=quoted(wanted)).splitlines()
    return "\n    ".join([f"def {name}(x):", *lines])


def solve(case):
    category, _, kind = case.tags
    return program(case.prompt) if category == "code" else Solver(case.messages).answer(kind)
