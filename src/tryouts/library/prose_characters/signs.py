"""Scenes in which a feeling or an aim shows only in what somebody does. No rule is given for these. Model-written."""

OPENINGS = {"shows": "In the weeks after, each of them had other things to think of.", "aim": "Life went on."}

EMOTIONS = {
    "afraid": (
        '"Let them come," said {who}, whose cup would not stop rattling in its saucer.',
        "At every footstep in the lane {who} stopped chewing, and would not go on until it had passed.",
        '{who} called the threat "a lot of nonsense", and tried the bolt on the door for the third time.',
        "When the summons was mentioned, {who} went the colour of lard and asked what the worst penalty could be.",
        '"I like a good thunderstorm," {who} said, from the chair furthest from the window, gripping its seat.',
    ),
    "angry": (
        '"Quite all right," {who} told the man who had cheated {him}, and the pencil in {his} fist snapped.',
        "After that insult {who} said nothing at all, but cut {his} meat so hard that the plate cracked.",
        "{who} thanked the landlord for doubling the rent, very softly, with a vein beating in {his} neck.",
        '"No offence taken," said {who}, and shut the sideboard with a force that brought down a picture.',
        "Interrupted for the fifth time, {who} smiled with all {his} teeth and slowly bent a spoon double.",
    ),
    "ashamed": (
        "The cook was scolded for the vase that {who} had broken, and {who} could not look up from {his} soup.",
        "When the widow praised {his} honesty, {who} remembered her change in {his} pocket and burned to the ears.",
        "Somebody recalled how {who} had behaved at the wedding, and {he} tried to shrink into {his} collar.",
        "{who} pushed away the cake from the aunt whom {he} had mocked, muttering that {he} did not deserve it.",
        "Thanked for a visit to the hospital that {he} had never troubled to pay, {who} could meet nobody's eye.",
    ),
    "bored": (
        '"How fascinating," {who} told the vicar, having by then counted the ceiling tiles twice.',
        '"Do go on about the drains," said {who}, whose eyes were watering from a swallowed yawn.',
        "During the second hour of the holiday slides, {who} held {his} watch to {his} ear to see if it had stopped.",
        "{who} nodded steadily through the speech, and went on nodding for some time after it had ended.",
        "While the accounts were read out, {who} built a small fort of crusts and then gave it a moat.",
    ),
    "envious": (
        '"I never wanted the post myself," said {who}, rereading the name of the man who had got it.',
        "{who} found a fault in every stitch of the neighbour's new coat, and could not stop stroking the sleeve.",
        "{who} clapped exactly twice for the prize-winner, and remarked that anybody could win with such connections.",
        '"Who needs a garden that size?" asked {who}, who had paced out the whole of it from over the fence.',
        "On hearing of {his} cousin's legacy, {who} said how lovely, and asked twice how much it came to.",
    ),
    "proud": (
        '"Oh, it is nothing," {who} said of {his} daughter\'s medal, which {he} happened to have brought along.',
        "{who} left the newspaper lying open at {his} own letter, and moved it whenever a dish hid it.",
        '"Anybody could have mended it," said {who}, standing an inch taller each time the clock struck.',
        "When a guest asked who had grown such marrows, {who} studied the ceiling and failed to keep down a smile.",
        "{who} managed to bring {his} son's scholarship into a conversation about turnips.",
    ),
}
AIMS = {
    "delay": (
        "As the bailiff rose to go upstairs, where the packing was not finished, {who} pressed more tea on him.",
        "With a minute left before the offer would lapse, {who} asked to have it read out again, more slowly.",
        "{who}, whose ally's train was late, found a sudden need to discuss the motion's spelling before any vote.",
        "The surprise was not ready next door, so {who} began showing the guest of honour every page of an album.",
        "Told that it was now {his} turn in the dentist's chair, {who} began carefully relacing both boots.",
    ),
    "deflect blame": (
        "Asked who had left the gate open, {who}, who had, wondered aloud whether the postman had been today.",
        "With jam on {his} cuff, {who} observed that the dog had been alone with the tarts for quite some time.",
        'When the sums would not add up, {who}, who had done them, said, "Of course, I only copied what I was given."',
        "{who} had lost the key, and was the first to recall how careless the new maid was with such things.",
        "As the scorched cloth was held up, {who} hid {his} matches and spoke gravely about faulty wiring.",
    ),
    "win favour": (
        "{who}, who was up for promotion, laughed at the manager's joke some time before it was over.",
        "{who} loathed pugs, but told the rich aunt that hers had a noble face.",
        "On learning that the stranger was to judge the show, {who} discovered that they had all the same opinions.",
        "{who}, who meant to ask the banker for a loan next week, begged him to recite another of his poems.",
        "Hearing that the colonel would be choosing the team, {who} gave up the armchair and admired his moustache.",
    ),
    "find something out": (
        '"I suppose the will holds no surprises," {who} said idly to the clerk, and watched his face.',
        "{who} named a price that {he} knew to be wrong, and waited for the agent to correct it.",
        "{who} kept the chauffeur's glass full, and brought the talk round again to where he had driven on Friday.",
        "{who} asked the doctor's wife, as if it hardly mattered, whether he had been called out much to the manor.",
        "Though the fern by the telephone was watered already, {who} saw to it all through the lodger's call.",
    ),
    "comfort": (
        "When the new boy upset his glass and his lip began to tremble, {who} at once knocked over {his} own.",
        "{who} told the girl who had failed her examination about the three that {he} had failed {him}self.",
        "The cook was near tears over the burnt pie, so {who} asked for a second helping.",
        "Seeing the old man gaze at his late wife's chair, {who} moved up beside him and dealt two hands of cards.",
        "The child was whimpering at the thunder, and {who} explained that it was only giants moving a piano.",
    ),
}
