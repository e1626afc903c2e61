"""The plots of a night at the post. A plot never names an officer, so any officer can say its lines."""

TRAVELLERS = ("an elderly beekeeper", "a travelling dentist", "a retired soprano", "a very tall nun", "a piano tuner")
CARGOES = ("crate", "steamer trunk", "wicker hamper", "cello case", "tea chest")
FINDS = (
    "a tortoise, wide awake",
    "forty alarm clocks, all going",
    "a goose in a knitted waistcoat",
    "a clockwork orchestra the size of a loaf",
    "a litter of kittens and their indignant mother",
)

# One step of a plot: the ways to narrate it, and remarks that suit it even if they were written down earlier.
PlotStep = tuple[tuple[str, ...], tuple[str, ...]]
SEARCH: tuple[PlotStep, ...] = (
    (
        (
            "Shortly before midnight {traveller} arrived, dragging a {cargo}.",
            "Out of the dark came {traveller} with a {cargo}.",
        ),
        ("Nobody crosses at this hour for a dull reason.", "Papers first, and sympathy afterwards."),
    ),
    (
        ("The passport had been through the wash.", "The passport photograph showed somebody much happier."),
        ("Go by the ears. People never think to change their ears.", "A perfect passport is the only kind I distrust."),
    ),
    (
        ('The declaration said only "household goods".', 'Under "contents" the traveller had written "sundries".'),
        ("The shorter the form, the longer the night.", "We once had a crocodile declared as luggage."),
    ),
    (
        ("On the scales the {cargo} was nine kilos over.", "The {cargo} was weighed twice, with different results."),
        ("That scale has never been right in wet weather.", "Kick the left leg of the scales and try again."),
    ),
    (
        ("The traveller offered round a bag of toffees.", "The traveller produced a flask and several small cups."),
        ("Anything we can swallow counts as a bribe.", "Gifts are to be refused, or at any rate shared."),
    ),
    (
        ("Then the {cargo} made a noise.", "Something inside the {cargo} shifted, and was still."),
        ("If it ticks, fetch a bucket. If it breathes, fetch a form.", "Luggage ought to be seen and not heard."),
    ),
    (
        ("The station dog took one sniff and left.", "The station dog sat down by the {cargo} and wagged."),
        ("That dog has failed every examination we have set.", "Remember that the dog is only here on probation."),
    ),
    (
        ("The key, said the traveller, had gone ahead by post.", "Asked for the key, the traveller began to cry."),
        ("There is always a key. Try the left shoe.", "Patience opens more locks than a crowbar does."),
    ),
    (
        ("The regulations were taken down and dusted.", "The rule book fell open at a pressed fern."),
        ("Section twelve allows whatever section nine forbids.", "Never read the appendix. It only upsets people."),
    ),
    (
        ("Towards three the key turned up in a hatband.", "In the end the lock gave way to a teaspoon."),
        ("Lids are to be lifted away from the face.", "Whoever opens a thing has to pack it again."),
    ),
    (
        ("Under a layer of straw lay {find}.", "The lid came up on {find}."),
        ("Just when you think this job has shown you everything.", "Surprise is not to be shown to the public."),
    ),
    (
        ("It was all meant, the traveller said, for a sick niece.", "The traveller's explanation took forty minutes."),
        ("A story that bad is generally true.", "There is no box on the form for reasons."),
    ),
    (
        ("The tariff had no heading that would fit.", "Three headings in the tariff applied, and no two agreed."),
        ("When in doubt, call it agricultural machinery.", "What has no number cannot be taxed."),
    ),
    (
        ("The duty came to less than the price of the form.", "The duty was paid in coins of four countries."),
        ("Count it twice and write it down once.", "The state will never know how much it owes us."),
    ),
    (
        ("The stamp came down, a little crooked.", "There was just enough ink for one more stamp."),
        ("Once it is stamped it is the other country's problem.", "A smudge is as legal as a signature."),
    ),
    (
        (
            "At first light the {cargo} went on its way.",
            "By dawn the traveller was a speck, and the {cargo} a smaller one.",
        ),
        ("Put it in the log as a quiet night.", "Last one awake makes the tea."),
    ),
)
INSPECTION: tuple[PlotStep, ...] = (
    (
        ("Word had come that an auditor would call at dawn.", "A telegram warned that the minister might drop in."),
        ("We have six hours to look as if we always do this.", "Nobody is to panic until I have finished panicking."),
    ),
    (
        ("The ledgers proved to be a year behind.", "The cash box held eleven coins and a button."),
        ("Use different pens, it looks more natural.", "Arithmetic is largely a matter of confidence."),
    ),
    (
        ("The confiscated brandy was lower than it had been.", "Of twelve seized hams, nine could be found."),
        ("Put it down to evaporation.", "I was testing it for the public's safety."),
    ),
    (
        ("The flag had been eaten by something.", "The president's portrait was two presidents old."),
        ("Hang it high and keep the lights low.", "From a distance nobody could possibly tell."),
    ),
    (
        ("The barrier was given a coat of paint.", "The windows were washed, and let in a surprising amount."),
        ("Don't anybody lean on anything.", "I preferred it as it was."),
    ),
    (
        ("A hen was found nesting in the files.", "A family of dormice had to be moved out of the safe."),
        ("They have been here longer than we have.", "Enter that as temporary staff."),
    ),
    (
        ("Headlamps appeared, but it was only the milk.", "A motor was heard, slowed down, and drove on."),
        ("My heart will not stand much more of this.", "As you were, everybody."),
    ),
    (
        ("At sunrise a message came that the visit was off.", "The visit, it turned out, was to some other post."),
        ("Then we can put the dust back.", "What a pity. I had begun to believe in us."),
    ),
)

LIMBO: tuple[PlotStep, ...] = (
    (
        (
            "At ten the other side sent back {traveller}, with a {cargo}.",
            "The last bus left behind {traveller} and a {cargo}.",
        ),
        ("Whoever comes last always stays longest.", "Never take your boots off before midnight."),
    ),
    (
        ("The visa had run out halfway across.", "The exit permit had expired an hour before the entry permit began."),
        ("A date is a date, however sorry one feels.", "Somebody in an office is proud of that rule."),
    ),
    (
        ("The traveller could go neither on nor back.", "Neither country, it emerged, would have the traveller."),
        ("Legally speaking, there is nobody here.", "We are not a hotel, whatever it looks like."),
    ),
    (
        (
            "The traveller sat down on the {cargo}, exactly on the line.",
            "The traveller set up camp on the border itself.",
        ),
        ("Mind the paint, it marks the edge of the nation.", "Half a person is still a whole lot of paperwork."),
    ),
    (
        (
            "The post opposite was signalled, and put its lamp out.",
            "A note was sent across, and came back with the spelling corrected.",
        ),
        ("They have not been civil since the football.", "Good neighbours are the ones you can't see."),
    ),
    (
        ("Soup was pushed across the line with a broom.", "A blanket was lent, against a receipt."),
        ("Strictly, that counts as an export.", "Kindness is permitted if it is not written down."),
    ),
    (
        (
            "The traveller began to sing, and knew all the verses.",
            "The traveller took out some knitting of alarming length.",
        ),
        ("We had one once who stayed until Easter.", "Never let them get comfortable."),
    ),
    (
        ("A search of the files turned up a similar case, still open.", "The only precedent concerned a cow."),
        ("The old cases are the best, everybody in them is dead.", "What was done once can be done again, worse."),
    ),
    (
        ("The ministry, when woken, advised patience.", "The consul sent word that it was not his week."),
        ("No answer is the best answer they ever give.", "Whatever we decide, we decided it reluctantly."),
    ),
    (
        (
            "By way of thanks the traveller opened the {cargo}, revealing {find}.",
            "The {cargo} came unlatched, and disclosed {find}.",
        ),
        ("I have seen nothing, and I advise you all to see the same.", "One problem a night is the ration."),
    ),
    (
        ("It was pointed out that goods need no visa.", "A footnote was found that let freight pass at any hour."),
        ("The law is a fence, and every fence has a loose board.", "Always read the small print twice."),
    ),
    (
        ("The traveller agreed to be weighed.", "The traveller submitted to being measured for a label."),
        ("Dignity is not a dutiable item.", "Round it down, we are not monsters."),
    ),
    (
        ("There was some dispute over whether to write perishable.", "The form was made out for one antique, fragile."),
        ("Be accurate, but not so that it hurts.", "There is a heading for everything if you squint."),
    ),
    (
        ("A luggage trolley was oiled for the occasion.", "The wheelbarrow was lined with a clean sack."),
        ("Lift with the knees and think of the pension.", "This side up, and no sudden movements."),
    ),
    (
        ("The post opposite signed for the delivery without looking.", "The consignment rolled over the line, waving."),
        ("Once it is signed for it is the other country's problem.", "They never read anything before breakfast."),
    ),
    (
        ("The sun came up on an empty frontier.", "In the morning there was only a toffee paper on the line."),
        ("Put it in the log as a quiet night.", "One gets used to people, that is the trouble."),
    ),
)
LOST_STAMP: tuple[PlotStep, ...] = (
    (
        (
            "The night's one customer was {traveller}, whose papers were perfect.",
            "At eleven came {traveller} with a {cargo} and faultless papers.",
        ),
        ("The easy ones are the ones to be afraid of.", "With luck we shall all be asleep by twelve."),
    ),
    (
        (
            "That was when the entry stamp was found to be missing.",
            "The ink pad was opened, but the stamp was not on its hook.",
        ),
        ("A post without a stamp is only a shed.", "Things are never lost here, only unavailable."),
    ),
    (
        (
            "The traveller was told that there would be a short formality.",
            "The traveller was given a chair and an old magazine.",
        ),
        ("Never let the public see you hurry.", "Smile, and say that it is routine."),
    ),
    (
        ("Every drawer was turned out, to no purpose.", "The cupboards gave up three umbrellas and a wig."),
        ("Look where it can't be, that is where it always is.", "We really must have a system one day."),
    ),
    (
        ("Suspicion fell on the day shift.", "Dark things were said about the day shift."),
        ("Those people would mislay their own feet.", "Blame the absent, it does them no harm."),
    ),
    (
        ("The station dog was questioned.", "The station dog's basket was searched, under protest."),
        ("That animal knows more than it lets on.", "Remember that the dog is only here on probation."),
    ),
    (
        ("The penalty for losing a stamp was looked up.", "The regulations had a whole chapter on lost stamps."),
        ("Never read the appendix. It only upsets people.", "I am too old to be sent to the marshes."),
    ),
    (
        ("An attempt was made to carve a new one from a potato.", "A substitute was whittled out of a cork."),
        ("It isn't forgery when we do it.", "The hard part is remembering to spell backwards."),
    ),
    (
        ("The national eagle came out looking like a hen.", "The trial print had the motto upside down."),
        ("Art is never appreciated in its own country.", "A smudge is as legal as a signature."),
    ),
    (
        ("The traveller asked, mildly, whether anything was wrong.", "The traveller had begun to look at the clock."),
        ("Delay is the one service we never run out of.", "When in doubt, inspect something."),
    ),
    (
        (
            "To gain time the {cargo} was opened, and held {find}.",
            "The {cargo} was searched very slowly, and yielded {find}.",
        ),
        ("On any other night that would be interesting.", "Surprise is not to be shown to the public."),
    ),
    (
        (
            "A letter of resignation was drafted, with room for everybody.",
            "There was talk of crossing the border in a body.",
        ),
        ("I always meant to keep bees.", "If we go, we take the kettle."),
    ),
    (
        (
            "The traveller remarked that the table had stopped wobbling.",
            "The traveller admired how steady the table was.",
        ),
        ("Civilians will notice the oddest things.", "Nothing in this building mends itself."),
    ),
    (
        ("The stamp was under the short leg.", "Beneath one table leg, bearing up well, was the stamp."),
        ("There will be no inquiry.", "I said all along that it would be somewhere."),
    ),
    (
        (
            "The passport was stamped twice, out of sheer relief.",
            "The stamp came down with a thump that shook the lamp.",
        ),
        ("There is no sweeter sound in the service.", "Press hard and count to three."),
    ),
    (
        (
            "The traveller left at dawn, and the table wobbled again.",
            "By sunrise the traveller was gone, and the stamp was on a string.",
        ),
        ("Put it in the log as a quiet night.", "Last one awake makes the tea."),
    ),
)
HARD = (SEARCH, LIMBO, LOST_STAMP)
