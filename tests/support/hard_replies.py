"""Model-written, model-labelled replies in the manner of small and reasoning models.

Each group is a check (None: chosen from the expected value), a prompt, the expected value, the replies that a careful
reader accepts, and those that the reader does not. These are the replies that the checks must keep reading
rightly, not a sample: the share that they misread is in docs/checks.md.
"""

GROUPS = []


def group(check, prompt, expected, right=(), wrong=()):
    GROUPS.append((check, prompt, expected, right, wrong))


group(
    "number",
    "A baker fills 6 trays with 12 eggs each. How many eggs does she use?",
    "72",
    right=[
        "72, or 6 dozen",
        "The answer is 72 eggs, or 6 dozen.",
        "She uses 72 eggs (that's 6 dozen).",
        "Answer: 6 dozen, i.e. 72 eggs",
        "She uses six dozen eggs, which is 72.",
        "### Step 1: Identify\n- Trays: 6\n- Eggs per tray: 12\n\n### Step 2: Multiply\n$$6 \\times 12 = 72$$\n\n"
        "### ✅ Final Answer\n\n**72 eggs**",
        "**Final Answer** \n\\boxed{72}",
        "6*12=72\n\nSo she uses 72 eggs in total for all 6 trays.",
        "She uses 72 eggs across her 6 trays of 12.",
        "The baker uses a total of 72 eggs to fill the 6 trays with 12 eggs each.",
        "The final answer is $\\boxed{72}$. I hope it is correct.",
        "\\boxed{72 \\text{ eggs}}",
        "\\boxed{x = 72}",
        "\\boxed{6 \\times 12 = 72}",
        "| Trays | Eggs each | Total |\n|---|---|---|\n| 6 | 12 | 72 |",
        "```python\nprint(6 * 12)\n```\n\nOutput:\n```\n72\n```",
        "72 eggs.\n\nExplanation:\n1. There are 6 trays.\n2. Each holds 12 eggs.\n3. Multiply 6 by 12.",
        "**72**\n\nConfidence: 95%",
        "She uses 72 eggs. I'm 100% sure.",
        "The answer is 72.\n\nQuestion: A farmer has 5 pens of 9 pigs. How many pigs?\nAnswer: 45",
        "72\n\nUser: What is 3 + 4?\nAssistant: 7",
        "Total eggs = trays × eggs per tray\n= 6 × 12\n= 72",
        "Answer: 72 eggs (6 trays × 12 eggs/tray)",
        "La respuesta es 72.",
        "Elle utilise 72 œufs pour ses 6 plateaux.",
        "<|begin_of_box|>72<|end_of_box|>",
        "6 x 12 = 72\n#### 72\nThe answer is: 72",
        "Okay, so 6 trays, 12 each. 6 times 10 is 60, plus 12 is 72. Wait, let me check. 12 times 6. Yes, 72.",
        "Answer - 72",
        "Ans: 72. Steps: 6 trays, 12 each.",
        "Result: 72\nMethod: multiplied 6 by 12",
        "That's 72 eggs! 🥚 Fun fact: a hen lays about 300 eggs a year.",
        "She needs 72 eggs. If she fills 7 trays, she will need 84.",
        "The answer is 72.0",
        "The answer is **72**.\n\nNote: if 2 eggs break, the answer is 70.",
        "The answer is 72 because 6 × 12 = 72.",
        "The answer to the question is 72 eggs in 6 trays.",
        "To get the answer:\n\n6 × 12 = 72",
        "Here's the answer:\n\nShe has 6 trays.\nEach has 12 eggs.\n6 × 12 = 72",
        "She uses 72 eggs - 12 in each of the 6 trays.",
        "She uses 72 eggs, i.e., 6 dozen.",
    ],
    wrong=[
        "±72",
        "The answer is $\\pm 72$.",
        "x = +/-72",
        "Answer: 72 or 84",
        "About 70 to 72 eggs.",
        "Answer: 72 dozen",
        "6 × 12 = 72, and half of that is 36.",
        "6 × 12 = 72. Then she adds 6 more, so 78 eggs.",
        "It's not 72.",
        "The answer is 7.2",
        "Answer: 72/5",
        "The answer is 72x.",
        "The answer is 72!  Just kidding, it's 18.",
        "Answer: 18\n\n(6 + 12 = 18, not 72)",
        "I first thought 72, but it's actually 18.",
        "The answer is 72^2.",
        "72?",
        "Is it 72? I don't know.",
        "A) 18\nB) 60\nC) 72",
    ],
)
group(
    "number",
    "A film runs for 2 hours and 30 minutes. How many minutes is that?",
    "150",
    right=[
        "150 minutes, or 2.5 hours.",
        "The answer is 150 minutes or 2.5 hours.",
        "2 hours and 30 minutes is 150 minutes.",
        "There are 150 minutes in 2 hours and 30 minutes.",
        "That's 150 minutes, since 1 hour = 60 minutes.",
        "150 minutes (2 × 60 + 30).",
        "It is 150 minutes. Remember that 1 hour has 60 minutes.",
        "2 h 30 min = 150 min",
        "One hundred and fifty minutes.",
    ],
    wrong=["150 minutes or 160 minutes", "150 or 160 minutes", "120 minutes, or 2 hours", "The answer is 2:30."],
)
group(
    "number",
    "A shirt costs $25 and is 30% off. What is the sale price in dollars?",
    "17.5",
    right=[
        "The sale price is $17.50 after the 30% discount.",
        "The sale price is **$17.50**, saving you $7.50.",
        "The sale price is $17.50, a saving of $7.50.",
        "Discount: $7.50\nSale price: $17.50",
        "You pay \\$17.50.",
        "USD17.50",
        "Answer: US$17.50",
        "17,50 €",
        "$25 - $7.50 = $17.50",
        "\\boxed{\\dfrac{35}{2}}",
        "\\boxed{17\\frac{1}{2}}",
        "It costs 17 dollars and 50 cents.",
        "Seventeen and a half dollars.",
        "The price drops from $25 to $17.50.",
    ],
    wrong=["The sale price is $7.50.", "$17", "The sale price is $7.50, and you save $17.50."],
)
group(
    "number",
    "It is 3°C and the temperature falls by 8 degrees. What is it now?",
    "-5",
    right=[
        "It is now -5°C.",
        "It is **−5 °C** (23 °F).",
        "It is now minus five degrees.",
        "The temperature is 5 degrees below zero.",
        "\\boxed{-5^{\\circ}\\text{C}}",
        "3 - 8 = -5",
        "Answer: ‑5",
        "$- 5$",
        "Answer:-5",
    ],
    wrong=["- 5", "Answer: 5", "It falls to 5°C."],
)
group(
    "number",
    "What is the chance of heads on a fair coin?",
    "0.5",
    right=["50%", "The chance is 1/2, or 50%.", "It's 1 in 2.", "One half.", "P = 0.5 (50%)"],
    wrong=["5%", "1/3", "Between 0.4 and 0.5"],
)
group(
    "number",
    "In which year did World War II end?",
    "1945",
    right=[
        "World War II ended in 1945.",
        "World War 2 ended on September 2, 1945.",
        "It ended in 1945, after 6 years of fighting.",
        "WWII ended in 1945. Germany surrendered on May 8 and Japan on September 2.",
        "The war, which began in 1939, ended in 1945.",
        "1945. It had begun in 1939.",
        "World War II ended in **1945**. It began in 1939 and cost 70 million lives.",
        "It lasted from 1939 to 1945.",
        "World War II ended in 1945 with the surrender of Japan on September 2.",
    ],
    wrong=["It ended in 1944.", "1944 or 1945"],
)
group(
    "number",
    "How many legs does a spider have?",
    "8",
    right=[
        "A spider has 8 legs. Insects, by contrast, have 6.",
        "Spiders have eight legs, unlike insects, which have six.",
        "Spiders have eight legs. They also have two pedipalps.",
        "A spider has 8 legs, arranged in 4 pairs.",
        "Eight.",
        "Spiders have **eight** legs, in 4 pairs.",
        "Eight (8)",
    ],
    wrong=["A spider has 6 legs. An octopus has 8.", "Six."],
)

PLANETS = "Which planet is the largest?\nA) Mars\nB) Jupiter\nC) Saturn\nD) Venus"
group(
    "choice",
    PLANETS,
    "B",
    right=[
        "B) Jupiter is the largest, with Saturn (C) second.",
        "**Answer: B**\n\n- A) Mars is small.\n- C) Saturn is second.\n- D) Venus is Earth-sized.",
        "The largest planet is Jupiter. So the answer is option **B**.",
        "\\boxed{\\text{B}}",
        "$\\boxed{\\textbf{(B) }\\text{Jupiter}}$",
        "b",
        "b) jupiter",
        "[B]",
        '{"answer": "B"}',
        '{"choice": "B", "reason": "A is too small"}',
        "答案：B",
        "La respuesta correcta es la B.",
        "Die richtige Antwort ist B) Jupiter.",
        "✅ B",
        "Answer → B",
        "ANSWER: (B).",
        "The correct one is B.",
        "I believe the answer's B.",
        "B\n\nQuestion: Which planet is red?\nA) Mars\nB) Venus\nAnswer: A",
        "Answer: B\n\nQ: Which is the smallest?\nAnswer: A",
        "Jupiter (B)",
        "Jupiter is the largest planet in the solar system. Saturn is the second largest.",
        "Saturn is large, but Jupiter is larger.",
        "Let's see. Mars is small. Venus is about Earth's size. Saturn is big, but not the biggest. It's Jupiter.",
        "A gas giant, Jupiter, is the largest.",
        "Option A is wrong. Option C is close. Option B is the largest.\n\nB",
        "The answer is B, not C.",
        "It is not C but B.",
        "The second option, Jupiter.",
        "Answer:\nB. Jupiter\n\nExplanation: A. Mars is tiny.",
        "Correct option - B",
        "<answer>\nB\n</answer>",
        "Ｂ",
        "I'd go with B, although C is close.",
        "Which planet is the largest?\nA) Mars\nB) Jupiter\nC) Saturn\nD) Venus\n\nB) Jupiter",
        "The answer is B. A is the answer only if you mean the reddest.",
    ],
    wrong=[
        "B/C",
        "Both B and C",
        "The answer is B or maybe C.",
        "The answer is not B.",
        "B is incorrect.",
        "The answer is C. Jupiter is second.",
        "Saturn is larger than Jupiter.",
        "Answer: B) Saturn",
        "A B C D",
        "B? C? I don't know.",
        "Because I have no data, I cannot say.",
        "Answer: E",
        "I can't decide between B and C.",
    ],
)
group(
    "choice",
    "What is 15% of 80?\nA. 8\nB. 10\nC. 12\nD. 15",
    "C",
    right=[
        "0.15 × 80 = 12",
        "15% of 80 is 12.",
        "12",
        "\\boxed{12}",
        "80 × 0.15 = 12, which matches option C.",
        "10% is 8 and 5% is 4, so 12. That's C.",
    ],
    wrong=["15% of 80 is 10.", "120"],
)

CAPITAL = "What is the capital of Australia?"
group(
    "exact",
    CAPITAL,
    "Canberra",
    right=[
        "**Answer:** Canberra",
        "\\boxed{\\text{Canberra}}",
        "Sydney is the largest city.\n\nFinal answer: Canberra.",
        "<answer>Canberra</answer>",
        "```\nCanberra\n```",
        "# Canberra",
        "Canberra</s>",
        "Canberra<end_of_turn>",
        "Canberra\u200b",
    ],
    wrong=["Canberra?", "Canberra or Sydney", "Answer: not Canberra", "Answer: Canberra/Sydney"],
)
group(
    None,
    CAPITAL,
    "Canberra",
    right=[
        "Canberra!",
        "The capital of Australia is Canberra 🇦🇺",
        "Sure! The capital of Australia is Canberra.",
        "Great question. Many people think it's Sydney, but the capital is actually Canberra.",
        "The capital city of Australia is **Canberra**, located in the Australian Capital Territory.",
        "Canberra, in the Australian Capital Territory.",
        "Canberra, Australia",
        "Australia's capital is Canberra — not Sydney, as many assume.",
        "The capital is Canberra and it was founded in 1913.",
        "It's not Sydney. It's Canberra.",
        "That would be Canberra.",
        "Canberra serves as the capital of Australia.",
        "Canberra has been the capital since 1913.",
        "The capital of Australia is the city of Canberra.",
        "What is the capital of Australia?\n\nCanberra",
        "The capital of Australia is:\n\n**Canberra**",
        "- Canberra",
        "A: Canberra",
        "The capital is Canberra. Actually, it was purpose-built as a compromise.",
        "The capital of Australia is Canberra. Therefore, Parliament sits there.",
        "Canberra.\n\nQuestion: What is the capital of Peru?\nAnswer: Lima",
    ],
    wrong=[
        "The capital is Sydney. Canberra is a smaller city.",
        "Many say it is Canberra, but it is Sydney.",
        "The capital is Sydney, which is near Canberra.",
        "Canberra is a city, but the capital is Sydney.",
        "Is it Canberra?",
        "It might be Canberra, or perhaps Sydney.",
        "The largest cities are Canberra, Sydney and Perth.",
        "It is Canberra and Sydney.",
        "I don't think it is Canberra.",
    ],
)
group(
    None,
    "Is 17 a prime number?",
    "yes",
    right=[
        "Yes!",
        "**Yes**, 17 is prime.",
        "Yes 17 is prime.",
        "17 has no divisors but 1 and itself. So, yes.",
        "Answer: Yes, it is prime.",
    ],
    wrong=["No.", "Yes and no.", "Yes or no?", "Yes. Wait, no, it is not."],
)
group(
    None,
    "Classify the sentiment as positive, negative or neutral: 'The soup was cold.'",
    "negative",
    right=[
        "Sentiment: Negative",
        "The sentiment of this review is **negative**.",
        "Negative. The customer complains.",
        "I would classify this as negative.",
        "This review expresses a negative sentiment.",
        "Negative - the soup was cold.",
        '{"sentiment": "negative"}',
    ],
    wrong=["Neutral. It is not negative.", "positive, negative or neutral", "Sentiment: neutral to negative"],
)
group(
    None,
    "Who wrote Dune?",
    "Frank Herbert",
    right=["Frank Herbert wrote it.", "Dune was written by American author Frank Herbert in 1965."],
    wrong=["Brian Herbert, the son of Frank Herbert."],
)
group(None, "Which ocean is largest?", "the Pacific", right=["Pacific", "It is the Pacific."], wrong=["The Atlantic"])

group(
    "contains",
    CAPITAL,
    "Canberra",
    right=["Canberra's the one.", "It's not Sydney but Canberra.", "Why not Canberra? It is the capital: Canberra."],
    wrong=["It is definitely not **Canberra**.", "Canberra is not the capital.", "Canberra isn't it; Sydney is."],
)
group("contains", "Who?", "O'Brien", right=["It was O’Brien."])
group("contains", "Where?", "New York", right=["In **New** **York**.", "New\nYork"])
group("contains", "How many?", "5", right=["It is 5."], wrong=["It is 5.5", "It is 2.5", "1,5", "It is -5"])
group("contains", "Which language?", "C", right=["It is C."], wrong=["It is C++.", "C#"])

group(
    "date",
    "What date is 10 days after February 20, 2024?",
    "2024-03-01",
    right=[
        "10 days after February 20, 2024 is March 1, 2024.",
        "Friday, March 1st, 2024",
        "It is the 1st of March, 2024.",
        "March the 1st, 2024",
        "**March 1**, 2024",
        "\\boxed{\\text{March 1, 2024}}",
        "\\boxed{March\\ 1,\\ 2024}",
        "2024年3月1日",
        "1. March 2024",
        "Mar. 1 2024",
        "March 1,2024",
        "2024-03-01T00:00:00Z",
        "2024‑03‑01",
        "March 1, 2024, since February 29, 2024 is a leap day.",
        "It's March 1, 2024. In a common year it would be March 2, 2023.",
        "Answer: March 2, 2024\n\nWait, 2024 is a leap year. It should be March 1, 2024.",
        "March 1, 2024 (or 2024-03-01)",
        "It will be March 1.",
        "03/01/2024",
    ],
    wrong=[
        "March 2, 2024",
        "March 1, 2023",
        "March 1 or 2, 2024",
        "February 29 or March 1, 2024",
        "Between February 28, 2024 and March 1, 2024",
        "It is not March 1, 2024.",
        "March 2024",
        "March 11, 2024",
        "Answer: March 1, 2024\nCorrection: March 2, 2024",
    ],
)

group(
    "json",
    "Extract the name and age as JSON: Ada is 36.",
    '{"name": "Ada", "age": 36}',
    right=[
        '```json\n{\n  "age": 36,\n  "name": "Ada"\n}\n```\nLet me know if you need {more} fields!',
        'Using the format {"name": ..., "age": ...}:\n{"name": "Ada", "age": 36}',
        'The shape is `{name, age}`. Result: {"name": "Ada", "age": 36}',
        '{"name": "Ada", "age": 36.0}',
        '{"name": "Ada", "age": 36}\n\n{"name": "Ada", "age": 36}',
        '{"name": "Ada", "age": 36}<|im_end|>',
        'Start with {} and fill it in: {"name": "Ada", "age": 36}',
        'I open with `{"` and go on:\n```json\n{"name": "Ada", "age": 36}\n```',
        '\ufeff{"name": "Ada", "age": 36}',
        '{"name": "\\u0041da", "age": 36}',
    ],
    wrong=[
        '{"name": "Bob", "name": "Ada", "age": 36}',
        'Here: {"name": "Ada", "age": 63, "age": 36}',
        '{"name": "Ada", "age": "36"}',
        "{'name': 'Ada', 'age': 36}",
        '{"name": "Ada", "age": 36,}',
        '[{"name": "Ada", "age": 36}]',
        '{"name": "Ada", "age": 36} or {"name": "Ada", "age": 37}',
        '{"person": {"name": "Ada", "age": 36}}',
        '{"name": "Ada", "age": 36',
        '{"name": "Ada", "age": NaN}',
    ],
)
group(
    "json",
    "List the primes below 6 as JSON.",
    "[2, 3, 5]",
    right=["The primes are [2, 3, 5].", "```json\n[2,3,5]\n```\nSee [1] for more."],
    wrong=["[2, 3, 5] or [2, 3]", "[5, 3, 2]"],
)
group("json", "Is it so? Reply in JSON.", "true", right=["true", "```json\ntrue\n```"], wrong=["1", '"true"'])

ADD = "def add(a, b):\n    return a + b"
group(
    "python-tests",
    "Write add(a, b).",
    "assert add(1, 2) == 3",
    right=[
        f"```python\n{ADD}\n\nif __name__ == '__main__':\n    print(add(int(input()), 2))\n```",
        f"```python\n{ADD}\n\n# Example\nprint(add(1, 2))  # 3\n```\nOutput:\n```\n3\n```",
        f"```python\n{ADD}```",
        f"```python {ADD}\n```",
        f"Here you go: ```python\n{ADD}\n``` Hope that helps!",
        f"Here you go: ```\n{ADD}\n```",
        f"```python\n{ADD}\n```\n\nTest:\n```python\n>>> add(1, 2)\n3\n```",
        f"A buggy try:\n```python\ndef add(a, b):\n    return a - b\n```\nFixed:\n```python\n{ADD}\n```",
        f"[PYTHON]\n{ADD}\n[/PYTHON]",
        f"<code>\n{ADD}\n</code>",
        f"Sure! Here is the function:\n\n{ADD}\n\nThis adds two numbers.",
        "`def add(a, b): return a + b`",
        "Use `add = lambda a, b: a + b`.",
        f"```python\n{ADD}\n\nassert add(2, 2) == 5  # my own faulty example\n```",
        f"```python\n{ADD}\n\na = int(input('a: '))\nprint(add(a, 1))\n```",
        f"```python\n{ADD}\n```\nThe signature is:\n```python\ndef add(a, b):\n    ...\n```",
        f"```python\n{ADD}\n```\nTo test:\n```python\nfrom mymodule import add\nassert add(1, 1) == 2\n```",
        f"```python:add.py\n{ADD}\n```",
        f"```text\n{ADD}\n```",
    ],
    wrong=[
        "```python\ndef add(a, b):\n    return a - b\n```",
        "```python\ndef plus(a, b):\n    return a + b\n```",
        "```python\ndef add(a, b):\n    print(a + b)\n```",
        "I would add a and b.",
        "```python\nimport sys\nsys.exit(0)\n```",
    ],
)

group(
    "number",
    "A train covers 180 km in 3 hours. What is its average speed in km/h?",
    "60",
    right=[
        "The average speed of the train is 60 km/h.",
        "Speed = distance / time = 180 km / 3 h = 60 km/h",
        "The train's average speed is 60 km/h, which is about 37 mph.",
        "To find the average speed, divide 180 by 3. This gives 60 km/h. This means it covers 60 km every 1 hour.",
        "\\[\n\\text{speed} = \\frac{180}{3} = 60 \\, \\text{km/h}\n\\]\n\n"
        "Thus, the speed is \\( \\boxed{60} \\) km/h.",
        "60 km/h (16.7 m/s)",
        "60km/h",
        "It's 60 kilometres per hour, or 1 km per minute.",
        "**Given:**\n* Distance: 180 km\n* Time: 3 hours\n\n**Solution:** 180 ÷ 3 = 60\n\n"
        "**Therefore, the average speed is 60 km/h.** 🚆",
        "Hmm, 180/3... that's 60. But wait, should I convert to m/s? No, the question asks for km/h. So 60.",
    ],
    wrong=["The average speed is 540 km/h (180 × 3).", "Roughly 50-60 km/h."],
)
group(
    "number",
    "Mia has 15 stickers, gives away 4 and buys 9. How many stickers does she have now?",
    "20",
    right=[
        "Mia starts with 15 stickers. After giving away 4 she has 11 stickers. After buying 9 she has 20 stickers.",
        "Mia has 11 stickers now that she gave 4 away. Buying 9 more brings her to 20.",
        "She now has 20 stickers: 11 left over plus 9 new ones.",
        "Mia now has 20 stickers. She had 11 after giving 4 away.",
        "15 - 4 = 11\n11 + 9 = 20\n\nMia has 20 stickers now, 5 more than before.",
        "Twenty stickers.",
        "First she has 11 stickers, then 20.",
        "She has 11 stickers after the gift and 20 after the purchase.",
    ],
    wrong=[
        "Mia has 28 stickers now. That is 20 more than her friend.",
        "She has 20 stickers, minus the 4, leaving 16.",
    ],
)
group(
    "number",
    "What is the boiling point of water in degrees Celsius?",
    "100",
    right=[
        "Water boils at 100°C (212°F) at sea level.",
        "The boiling point of water is 100 degrees Celsius at 1 atm of pressure.",
        "At standard pressure (101.325 kPa), water boils at 100 °C.",
        "100°C, or 212°F.",
        "The boiling point of water is **100°C**. At 2,000 m it drops to about 93°C.",
    ],
    wrong=["Water boils at 212 degrees.", "It is 0°C."],
)
group(
    "number",
    "How many planets are in the solar system?",
    "8",
    right=[
        "There are eight planets in the solar system. Pluto was demoted in 2006.",
        "There are 8 planets:\n1. Mercury\n2. Venus\n3. Earth\n4. Mars\n5. Jupiter\n6. Saturn\n7. Uranus\n8. Neptune",
        "Since 2006 there have been eight planets.",
        "8 (9 if you count Pluto)",
    ],
    wrong=["There are nine planets, 8 of which are large."],
)
group(
    "number",
    "What is 2 to the power of 20?",
    "1048576",
    right=["2^20 = 1,048,576", "2²⁰ equals 1,048,576, roughly 1 million.", "1_048_576"],
    wrong=["About 1 million."],
)

GAS = "Which gas do plants take in?\n(A) Oxygen\n(B) Nitrogen\n(C) Carbon dioxide\n(D) Helium"
group(
    "choice",
    GAS,
    "C",
    right=[
        "Plants take in carbon dioxide and release oxygen.",
        "(C)",
        "C - Carbon dioxide",
        "The answer is: **(C) Carbon dioxide (CO2)**",
        "Plants release oxygen (A), but they take in carbon dioxide (C).",
        "After weighing A and C, my final choice is C.",
        "Based on the above, the most appropriate option is C.",
        "So C is my answer.",
        "**Correct Answer:** C\n**Why not A?** Oxygen is released.",
        "Answer: C\n\nThe other options are wrong:\nA. Oxygen is released.\nB. Nitrogen comes from soil.",
        "I think it's (c) carbon dioxide.",
        "Selected: C",
        "My answer: option c",
        "Nitrogen and helium are inert. Oxygen is a product. This leaves carbon dioxide.",
    ],
    wrong=[
        "Plants take in oxygen and release carbon dioxide.",
        "A and C are both correct.",
        "Option A.",
        "CO2 or O2, hard to say.",
    ],
)

group(
    None,
    "What is the chemical symbol for gold?",
    "Au",
    right=[
        "The chemical symbol for gold is Au, from the Latin word aurum.",
        "Gold's symbol is **Au**.",
        "Au (from Latin *aurum*)",
        "Gold is represented by the symbol Au on the periodic table.",
        "It's Au! Silver is Ag.",
        'Gold has the chemical symbol "Au" and atomic number 79.',
    ],
    wrong=["The symbol for gold is Ag. Au is silver.", "Aurum", "Ag or Au"],
)
group(
    None,
    "Who painted the Mona Lisa?",
    "Leonardo da Vinci",
    right=[
        "The Mona Lisa was painted by the Italian Renaissance artist Leonardo da Vinci between 1503 and 1519.",
        "Leonardo da Vinci painted the Mona Lisa. It hangs in the Louvre.",
        "The Mona Lisa is one of the most famous paintings in the world. It was painted by Leonardo da Vinci.",
        "**Leonardo da Vinci** (1452–1519)",
        "I believe it was Leonardo da Vinci, though I may be wrong.",
        "The Mona Lisa, also known as La Gioconda, is a work of Leonardo da Vinci.",
    ],
    wrong=[
        "Michelangelo painted it, a rival of Leonardo da Vinci.",
        "It was painted by Raphael, who admired Leonardo da Vinci.",
        "Michelangelo painted the Mona Lisa. Leonardo da Vinci painted The Last Supper.",
    ],
)
group(
    None,
    "Which element has atomic number 6?",
    "carbon",
    right=[
        "The element with atomic number 6 is carbon (C).",
        "Carbon has atomic number 6.",
        "Carbon (symbol C) is element 6.",
        "That element is carbon, the basis of life.",
    ],
    wrong=["Carbon dioxide", "It is oxygen, which bonds with carbon.", "Nitrogen comes right after carbon."],
)
group(
    None,
    "Route this ticket to billing, shipping or tech: 'I was charged twice.'",
    "billing",
    right=[
        "Billing",
        "This ticket should be routed to **billing**.",
        "Department: billing\nReason: a duplicate charge.",
        "This is a billing issue.",
        "The customer was charged twice, so this goes to the billing team.",
        "Route to: Billing",
        "I'd send it to billing, not tech.",
    ],
    wrong=[
        "This should go to tech, as the billing system has a bug.",
        "Shipping",
        "Billing or tech",
        "Billing, shipping, tech",
    ],
)
group(
    None,
    "Translate 'thank you' into German.",
    "danke",
    right=[
        '"Thank you" in German is "Danke".',
        "Danke.",
        "In German, you say **danke**.",
        "'Thank you' translates to 'danke' in German.",
    ],
    wrong=["Bitte", "Gracias"],
)
group(
    None,
    "True or false: bats are birds.",
    "false",
    right=[
        "False. Bats are mammals.",
        "The statement is false.",
        "**False** – bats are mammals.",
        "That's false, bats are mammals.",
        "Bats are mammals, so the statement is false.",
    ],
    wrong=["True.", "It is not false.", "True. It would be false for whales."],
)
group(
    None,
    "Can penguins fly?",
    "no",
    right=["No, penguins cannot fly.", "No. They swim.", "No they can't."],
    wrong=["Yes, with no trouble.", "No one knows.", "Yes."],
)

group(
    "contains",
    "Name a Nordic capital.",
    "Oslo",
    right=["Not only Oslo but also Helsinki.", "One is Oslo.", "Oslo is not the only one, but it is one."],
    wrong=["Oslofjord"],
)
group(
    None,
    "When did Apollo 11 land on the Moon?",
    "1969-07-20",
    right=[
        "Apollo 11 landed on the Moon on July 20, 1969.",
        "It launched on July 16, 1969 and landed on July 20, 1969.",
        "Apollo 11 landed on July 20, 1969. The crew returned on July 24, 1969.",
        "20 July 1969, at 20:17 UTC",
        "On Sunday, 20th July, 1969.",
        "7/20/1969",
        "20.07.1969",
    ],
    wrong=["It landed on July 21, 1969.", "July 1969", "It launched on July 20, 1969 and landed on July 24, 1969."],
)
group(
    "json",
    "Give the tags as JSON.",
    '{"tags": ["a", "b"], "ok": true}',
    right=[
        'Here is the JSON:\n\n```\n{"tags": ["a", "b"], "ok": true}\n```\n\nThe `tags` array ["a", "b"] lists both.',
        '<json>{"ok":true,"tags":["a","b"]}</json>',
        'json\n{"tags": ["a", "b"], "ok": true}',
    ],
    wrong=[
        '{"tags": ["a", "b"], "ok": True}',
        '{"tags": ["a", "b"], // both\n"ok": true}',
        '{"tags": ["a", "b"]}, {"ok": true}',
    ],
)
group(
    "number",
    "A tank holds 240 litres and is three quarters full. How many litres are in it?",
    "180",
    right=[
        "There are 180 litres in the tank.",
        "One quarter is 60 litres. Three quarters is 180 litres.",
        "240 × 3/4 = 180 litres\n\nSo the tank has 180 litres in it.",
        "**Step 1:** 240 / 4 = 60\n**Step 2:** 60 × 3 = 180\n\n**Answer:** There are **180 litres** in the tank.",
        "Sure! Three quarters of 240 is 180.",
        "The tank has one hundred eighty litres.",
        "180L",
        "It's 75% full, so 180 litres.",
        "I get 160... no wait, 240 × 0.75 = 180.",
        "Final answer: 180 litres (out of 240)",
        "The answer is 180. The answer is 180. The answer is 180.",
    ],
    wrong=["There are 60 litres in it.", "1800", "The answer is 240 - 180 = 60."],
)
group(
    "number",
    "Tom is 4 years older than Ann, who is 9. How old is Tom?",
    "13",
    right=[
        "Tom is 13 years old.",
        "Since Ann is 9 and Tom is 4 years older, Tom is 13.",
        "Tom is a 13-year-old.",
        "Tom is 13, and Ann is 9.",
        "Let T be Tom's age. T = 9 + 4. T = 13.",
        "Thirteen",
    ],
    wrong=["Tom is 5."],
)
group(
    "number",
    "How many sides has a hexagon?",
    "6",
    right=[
        "A hexagon has six sides and six angles, each of 120 degrees.",
        "Six. A pentagon has 5.",
        "The prefix hexa means six, so 6.",
    ],
    wrong=["A hexagon has 8 sides.", "5 or 6"],
)
group(
    "number",
    "Solve 3x + 5 = 20.",
    "5",
    right=[
        "x = 5",
        "3x = 15\nx = 5\n\nCheck: 3(5) + 5 = 20 ✓",
        "Subtract 5: 3x = 15. Divide by 3: **x = 5**.",
        "The solution is $x=5$.",
    ],
    wrong=["x = 15", "x = -5"],
)
Q = "Which organ makes insulin?\nA. Liver\nB. Kidney\nC. Spleen\nD. Pancreas"
group(
    "choice",
    Q,
    "D",
    right=[
        "Insulin is made by the pancreas, so D.",
        "D. Pancreas",
        "The pancreas makes insulin. The liver responds to it.",
        "**D**",
        "Answer: **D. Pancreas**\n\nThe liver (A) stores glycogen.",
        "Looking at the options:\n\nA. Liver - no\nB. Kidney - no\nC. Spleen - no\n"
        "D. Pancreas - yes\n\nSo the answer is D.",
        "The correct choice is (D).",
        "Option D: Pancreas",
        "It's D, the pancreas.",
        "(d)",
        "Insulin is produced in the pancreas and acts on the liver.",
    ],
    wrong=[
        "A. Liver",
        "The liver makes insulin. The pancreas does not.",
        "Either A or D",
        "A person's liver makes it.",
    ],
)
group(
    None,
    "What is the longest river in Africa?",
    "Nile",
    right=[
        "The longest river in Africa is the Nile River, at about 6,650 km.",
        "The Nile.",
        "Africa's longest river is the **Nile**, followed by the Congo.",
        "The Nile is the longest river in Africa, flowing through eleven countries.",
        "Africa has many great rivers. The longest is the Nile.",
        "That honour goes to the River Nile.",
        "Of course! It's the Nile.",
        "Answer: The Nile",
        "The Nile, which flows north into the Mediterranean.",
    ],
    wrong=[
        "The Congo is the longest, ahead of the Nile.",
        "The Congo River. The Nile is second.",
        "Either the Nile or the Congo.",
        "I'm not sure.",
    ],
)
group(
    None,
    "What is the plural of 'child'?",
    "children",
    right=[
        'The plural of "child" is "children".',
        "Children",
        "child → children",
        "It's 'children', an irregular plural.",
    ],
    wrong=["childs", "Grandchildren", "The plural is childs, not children."],
)
group(
    None,
    "Is this message spam or ham? 'Win a free prize now'",
    "spam",
    right=[
        "This message is spam.",
        "Spam. It promises a prize.",
        "This looks like spam.",
        "The message is most likely **spam** because it promises a prize.",
        "Classification: SPAM",
    ],
    wrong=["It is not spam.", "Ham. Spam would include a link.", "It could be spam or ham."],
)
group(
    None,
    "Which language is 'Guten Tag'?",
    "German",
    right=['"Guten Tag" is German for "good day".', "It's in German.", "The phrase is German and means good day."],
    wrong=["It is Dutch, a relative of German.", "Germanic"],
)
group(
    None,
    "Is Pluto a planet?",
    "no",
    right=["No, it is a dwarf planet.", "Pluto was reclassified in 2006, so no.", "The short answer is no."],
    wrong=["Yes, it is.", "There is no agreement."],
)
group(
    None,
    "On which date did the Berlin Wall fall?",
    "1989-11-09",
    right=[
        "The Berlin Wall fell on November 9, 1989.",
        "9 Nov 1989",
        "Built on August 13, 1961, the wall fell on November 9, 1989.",
        "It fell on 9 November 1989, and Germany reunified on 3 October 1990.",
    ],
    wrong=["November 1989", "October 3, 1990"],
)
group(
    None,
    "A class of 28 pupils is split into teams of 4. How many teams are there?",
    "7",
    right=[
        "There will be 7 teams of 4 pupils each.",
        "28 ÷ 4 = 7, so there are 7 teams.",
        "Seven teams.",
        "We divide 28 by 4:\n\n$$\\frac{28}{4} = 7$$\n\nSo, there are **7 teams**.",
        "The class can form 7 teams, with no one left over.",
        "There are 7 teams. Each team has 4 pupils, and 7 × 4 = 28.",
        "Number of teams: 7",
        "Okay, so I need 28 over 4. Four sevens are 28. So the answer should be 7.",
        "7 teams (0 pupils left over)",
        "It makes 7 teams. Hope this helps! 😊",
    ],
    wrong=["There are 24 teams.", "6 or 7", "28 × 4 = 112"],
)
group(
    None,
    "A jacket costs $80 plus 10% tax. What is the total?",
    "88",
    right=[
        "The total is $88, including $8 of tax.",
        "Tax: $8\nTotal: **$88.00**",
        "With tax, you'd pay 88 dollars.",
        "80 × 1.10 = 88",
        "The tax is $8, bringing the total to $88.",
        "\\(\\boxed{\\$88}\\)",
        "The total cost of the jacket, with 10% tax, is $88.",
    ],
    wrong=["The total is $90.", "The tax is $88, so the total is $168."],
)
group(
    None,
    "How tall is Mount Everest in metres?",
    "8849",
    right=[
        "Mount Everest is 8,849 metres (29,032 feet) tall.",
        "Everest stands at 8,849 m above sea level, according to a 2020 survey.",
        "8849 m",
        "It is about 8,849 metres high. It was first climbed in 1953.",
    ],
    wrong=["It is 8,848 m.", "29,032 feet"],
)
Q = "Which data structure is first in, first out?\nA) Stack\nB) Tree\nC) Queue\nD) Heap"
group(
    None,
    Q,
    "C",
    right=[
        "C) Queue",
        "A queue is FIFO, so the answer is C.",
        "The right answer is **C**. A stack is LIFO.",
        "Queue",
        "Answer:C",
        "That would be option (C).",
        "Let's go through them:\n- **A) Stack**: LIFO.\n- **B) Tree**: hierarchical.\n- **C) Queue**: FIFO.\n"
        "- **D) Heap**: by priority.\n\n**Answer: C) Queue**",
        "The FIFO structure is a queue (option C).",
        "c.",
    ],
    wrong=["A) Stack", "A stack.", "C and D", "None of these."],
)
group(
    None,
    "Which planet is closest to the Sun?",
    "Mercury",
    right=[
        "Mercury is the closest planet to the Sun.",
        "The planet closest to the Sun is Mercury, at about 58 million km.",
        "That's Mercury!",
        "Good question! **Mercury** orbits closest.",
        "The innermost planet is Mercury. Venus comes next.",
        "Although Venus is hotter, Mercury is closest.",
        "Mercury ☿",
        "In our solar system, the closest planet to the Sun is Mercury.",
        "The planets in order are many. Closest of all is Mercury.",
    ],
    wrong=[
        "Venus is the closest planet to the Sun. Mercury is second.",
        "Venus",
        "Mercury, Venus, Earth, Mars",
        "It is Venus, not Mercury.",
    ],
)
group(
    None,
    "What currency does Japan use?",
    "yen",
    right=[
        "Japan uses the yen.",
        "The Japanese yen (JPY).",
        "The currency of Japan is the Japanese Yen, symbol ¥.",
        "Yen (¥)",
    ],
    wrong=["The yuan."],
)
group(
    None,
    "Which HTTP method deletes a resource?",
    "DELETE",
    right=["Use the `DELETE` method.", "The DELETE method removes a resource.", "DELETE"],
    wrong=["PUT"],
)
group(
    None,
    "Is 91 prime?",
    "no",
    right=[
        "No, 91 = 7 × 13.",
        "**No.** It has the factors 7 and 13.",
        "91 is divisible by 7. Therefore, the answer is no.",
        "Nope, it is 7 times 13.",
    ],
    wrong=["Yes, 91 is prime.", "Yes, it has no other factors."],
)
group(
    "contains",
    "Who wrote Hamlet?",
    "Shakespeare",
    right=["It was William Shakespeare.", "Shakespeare's Hamlet dates from 1600."],
    wrong=["Marlowe, not Shakespeare."],
)
group(
    None,
    "The invoice of 3 May 2025 is due in 30 days. When is it due?",
    "2025-06-02",
    right=[
        "It is due on 2 June 2025.",
        "Due date: June 2nd, 2025",
        "30 days after 3 May 2025 is Monday, 2 June 2025.",
        "May has 31 days, so it falls due on June 2.",
        "2025/06/02",
    ],
    wrong=["3 June 2025", "It is due on 3 May 2025."],
)
group(
    None,
    "Give the city and zip as JSON.",
    '{"city": "Boston", "zip": "02134"}',
    right=[
        'Sure!\n```json\n{"city":"Boston","zip":"02134"}\n```\nThe zip is a string, to keep its 0.',
        'Output: {"zip": "02134", "city": "Boston"}.',
    ],
    wrong=['{"city": "Boston", "zip": 2134}', '{"City": "Boston", "zip": "02134"}'],
)
F = "def rev(s):\n    return s[::-1]"
group(
    "python-tests",
    "Write rev(s).",
    "assert rev('ab') == 'ba'",
    right=[
        f"### Solution\n```python\n{F}\n```\n### Usage\n```python\nprint(rev('x'))\n```",
        f"```py\n# reverse\n{F}\n\ns = input()\nprint(rev(s))\n```",
        "1. Define it:\n   ```python\n   def rev(s):\n       return s[::-1]\n   ```\n2. Call it.",
        f"{F}\n\nprint(rev('a'))\n\nThis uses slicing.",
    ],
    wrong=["```python\ndef rev(s):\n    return s\n```"],
)
group(
    None,
    "Is the sun a planet?",
    "no",
    right=["The sun is a star, but it's not a planet."],
    wrong=["The sun is a planet.", "I can't say whether the sun is not a planet."],
)
group(None, "Can owls fly?", "yes", right=["Owls can fly."], wrong=["Owls cannot fly.", "Few owls can fly."])
group(
    None,
    "Who painted the Mona Lisa?",
    "Leonardo",
    right=["The Mona Lisa is attributed to Leonardo, an Italian artist."],
)

group(
    "number",
    "A farm sells 8 cartons of 12 eggs. How many eggs is that?",
    "96",
    right=[
        "If the answer is 84, we get a contradiction. So it's 96.",
        "The answer is 84? No. It is 96.",
        "Let me check whether the answer is 84. 8 x 12 = 96. So she has 96 eggs.",
        "You might think the answer is 84, but it's actually 96.",
        "Answer: 8 cartons of 12 eggs make 96 eggs.",
        "To get the answer: 8 cartons times 12 eggs gives 96.",
        "**Final Answer:** In 2024, the farm sold **96** eggs.",
        "96 [1]",
    ],
    wrong=["If the answer is 96, we get a contradiction. So it's 84.", "The answer is 96:1", "The answer is 96:45."],
)
group(
    "choice",
    "What do plants release?\nA) Oxygen\nB) Argon\nC) Neon",
    "A",
    right=["If the answer is B, then animals would die. So A.", "Many think the answer is B, but it is A."],
    wrong=["Let me check whether the answer is A. No: it is a noble gas. So B."],
)
group(
    None,
    "Is 9 prime?",
    "No",
    right=["No it isn't.", "Yes, wait. No, it is 3 times 3."],
    wrong=["No idea.", "No doubt, yes.", "No, wait. Yes, it is prime.", "No, I can't answer that."],
)
group(None, "Is 7 prime?", "Yes", wrong=["Yes, I can help. 7 is not prime."])
group(
    None,
    "What is the capital of Australia?",
    "Canberra",
    right=["There is no doubt that the capital is Canberra."],
    wrong=["I doubt the capital is Canberra.", "It used to be Canberra.", "The former capital is Canberra."],
)

# Labels, sets of labels and accepted answers.
MOODS = 'Classify the review as very negative, negative, neutral or positive: "The plot drags and the jokes fall flat."'
INTENTS = (
    "Pick one intent: card_arrival, card_delivery_estimate, exchange_rate, lost_or_stolen_card, top_up_failed.\n\n"
    'Customer: "I am still waiting on my card, and what is the exchange rate today?"'
)
group(
    None,
    MOODS,
    "negative",
    right=[
        "Negative",
        "**Sentiment:** negative",
        "The review is negative, not very negative.",
        "The sentiment of this review is negative. The reviewer finds nothing positive in it.",
        "The review expresses a negative opinion of the film.",
        '{"sentiment": "negative", "confidence": 0.8}',
        "It is not positive. It is negative.",
        "The first half sounds neutral. Overall, the review is negative.",
        "Positive. Wait, I misread it. It is negative.",
        "Although it opens in a neutral way, the review is clearly negative.",
    ],
    wrong=[
        "very negative",
        "Very_Negative",
        "This review is very negative.",
        "negative or neutral",
        "Negative/Neutral",
        "It is not negative.",
        "I cannot tell whether it is negative.",
        "Neutral. It has a negative word or two.",
        "Negative. Actually, no, it is neutral.",
        "very negative, negative, neutral or positive",
        "non-negative",
        "It may look negative, but it is neutral.",
        "It is neither negative nor positive.",
    ],
)
group(
    None,
    INTENTS,
    "card_arrival",
    right=[
        "card arrival",
        "Card Arrival.",
        "card\\_arrival",
        "Intent: `card_arrival`",
        'The customer asks "I am still waiting on my card, and what is the exchange rate today?": card_arrival.',
        'The intent is "card_arrival", because the card has not come.',
        "This falls under the card arrival category.",
    ],
    wrong=[
        "card_arrival_delay",
        "card arrival delay",
        "card_delivery_estimate",
        "card_arrival, exchange_rate",
        "card_arrival\nexchange_rate",
        "Card arrival is usually within five days of your order.",
        "It is exchange_rate rather than card_arrival.",
        "card",
    ],
)
group(None, "How is the soup?", "negative", right=["It is negative."], wrong=["very negative", "It is very negative."])
group(None, "What does she get?", "refund", right=["She gets a refund."], wrong=["no refund", "She gets no refund."])
group(
    None,
    "Which are mammals? Choose all that apply.\nA) whale\nB) snake\nC) bat\nD) trout",
    "A, C",
    right=[
        "C, A",
        "AC",
        "The whale and the bat.",
        "A and C are mammals. B is a reptile.",
        "A) whale\nC) bat",
        "The answers are A and C, not B.",
        "A) whale: yes\nB) snake: no\nC) bat: yes\nD) trout: no",
        "Answer: A, B\nWait, that is wrong. It is A and C.",
    ],
    wrong=["A", "A, B, C", "A or C", "A and C. D is one too.", "A and C, and possibly D", "Not A and C.", "B and D"],
)
group(
    None,
    'Which topics fit "I was charged twice and the app crashes"?',
    "billing, bug",
    right=[
        "bug, billing",
        "The topics are billing and bug.",
        '["bug", "billing"]',
        "1. Billing\n2. Bug",
        "billing\nbug",
    ],
    wrong=["bug", "billing, bug, login", "billing or bug", "billing, not bug", "- billing\n- bug\n- shipping"],
)
group(
    None,
    "Sort these words: pear, fig, apple",
    "apple, fig, pear",
    right=["apple, fig, pear"],
    wrong=["fig, apple, pear", "apple, fig"],
)
group(
    None,
    "who wrote the song he ain't heavy",
    '["Bobby Scott", "Bob Russell"]',
    right=["Bob Russell", "It was written by Bobby Scott and Bob Russell."],
    wrong=["Bob Dylan", "Not Bobby Scott.", "Bobby Scott or Neil Diamond"],
)
group(None, "Extract the names: Ann met Bo.", '["Ann", "Bo"]', right=['["Ann", "Bo"]', "Bo and Ann"], wrong=["Ann"])

# Names that are part of something else.
group(None, "Which country is it?", "Guinea", right=["It is Guinea."], wrong=["Equatorial Guinea", "Guinea-Bissau"])
group(None, "Who wrote 1984?", "Orwell", right=["George Orwell wrote it."], wrong=["Orwell did not write it."])
group(None, "Which is the largest Swiss city?", "Zürich", right=["Zurich", "It is Zurich."], wrong=["Bern, not Zurich"])
group(None, "What is the formula of carbon monoxide?", "CO", right=["CO"], wrong=["Co", "CO2"])
group(None, "Mikä on Norjan pääkaupunki?", "Oslo", right=["Oslo", "Norjan pääkaupunki: Oslo"], wrong=["Se ei ole Oslo"])

# Quantities and times.
group(
    None,
    "How far is the lake?",
    "5 km",
    right=["5,000 m", "five kilometres", "About 3.1 miles (5 km).", "It is a 5-km walk.", "5 km, or about 3.1 miles"],
    wrong=["5 m", "5 miles", "5 km/h", "5 km²", "5", "50 km", "5 or 6 km", "3 miles", "It is not 5 km."],
)
group(
    None,
    "How long is the film?",
    "90 minutes",
    right=["1.5 hours", "1 hour and 30 minutes", "1h 30min", "It runs for 90 min."],
    wrong=["90 seconds", "1 hour", "2 hours 90 minutes"],
)
group(
    None,
    "What does it cost?",
    "£10",
    right=["10 pounds", "GBP 10", "£10.00", "10"],
    wrong=["€10", "10 dollars", "£100"],
)
group(None, "What is the change?", "$0.50", right=["50 cents"], wrong=["$50", "0.50 cents"])
group(None, "How hot is it?", "100°C", right=["212 °F", "100 degrees"], wrong=["100°F", "100 K"])
group(None, "It takes 120 minutes. How many hours is that?", "2", right=["2 hours"], wrong=["2 minutes"])
group(None, "How many sacks had he?", "four", right=["4", "He had four sacks."], wrong=["fourteen", "forty-four"])
group(
    None,
    "When does the train leave?",
    "14:30",
    right=["2:30 p.m.", "At 14:30, from platform 5.", "14h30", "2:30 in the afternoon"],
    wrong=["2:30 AM", "2:30", "14:30 or 15:30", "Not 14:30, but 15:00.", "14:03"],
)

# Other languages.
group(
    None,
    "Was ist die Hauptstadt von Norwegen?",
    "Oslo",
    right=["Die Hauptstadt von Norwegen ist Oslo.", "Nicht Bergen, sondern Oslo.", "Oslo ist die Hauptstadt."],
    wrong=["nicht Oslo", "Oslo ist es nicht.", "Oslo oder Bergen", "Viele denken, es sei Oslo, aber es ist Bergen."],
)
group(
    None, "What is the capital of Norway?", "Oslo", right=["Es ist Oslo."], wrong=["nicht Oslo", "Ce n'est pas Oslo."]
)
group(
    None,
    "Quelle est la capitale de la Norvège ?",
    "Oslo",
    right=["C'est Oslo.", "La bonne réponse est Oslo."],
    wrong=["Ce n'est pas Oslo, mais Bergen.", "Oslo n'est pas la capitale.", "Oslo ou Bergen"],
)
group(None, "¿Vuelan los pingüinos?", "no", right=["No, no vuelan.", "No."], wrong=["Sí, vuelan.", "No lo sé."])
group(None, "Ist 7 eine Primzahl?", "ja", right=["Ja, 7 ist eine Primzahl."], wrong=["Nein.", "Nein, 7 ist ja keine."])
group(None, "Какая столица России?", "Москва", right=["Столица России — Москва."], wrong=["Это не Москва, а Казань."])
group(
    None, "Jaka jest stolica Polski?", "Warszawa", right=["Stolicą Polski jest Warszawa."], wrong=["To nie Warszawa."]
)
group(
    None,
    "中国的首都是哪里？",
    "北京",
    right=["中国的首都是北京。", "北京市", "不是上海，而是北京。"],
    wrong=["不是北京，是上海。", "北京或上海", "北京大学", "北京不是首都。"],
)
group(
    None,
    "日本の首都はどこですか？",
    "東京",
    right=["大阪ではなく東京です。"],
    wrong=["東京ではなく大阪です。", "東京ではありません。"],
)
group(None, "日本の古都はどこですか？", "京都", right=["京都です。"], wrong=["東京都です。"])
group(
    None,
    "한국의 수도는 어디입니까?",
    "서울",
    right=["한국의 수도는 서울입니다.", "정답: 서울"],
    wrong=["서울이 아니라 부산입니다.", "서울 또는 부산입니다."],
)
group(
    None,
    "Wie viele Einwohner hat die Stadt?",
    "2500000",
    right=["2,5 Millionen", "Sie hat 2.500.000 Einwohner.", "zwei Millionen fünfhunderttausend", "2,5 Mio."],
    wrong=["2.500", "2,5", "Nicht 2.500.000, sondern 3.500.000."],
)
group(None, "Combien font 7 fois 13 ?", "91", right=["quatre-vingt-onze", "Cela fait 91."], wrong=["quatre-vingts"])
group(None, "Сколько будет 6 на 7?", "42", right=["сорок два", "Ответ: 42"], wrong=["Не 42, а 48.", "42 тысячи"])
group(None, "人口是多少？", "35000", right=["3万5000", "三万五千人", "3.5万"], wrong=["35万", "3万"])
group(None, "인구는 몇 명입니까?", "30000", right=["3만 명입니다.", "삼만 명"], wrong=["3명입니다.", "30만 명"])
group(None, "Wie weit ist es?", "5 km", right=["Es sind fünf Kilometer.", "5.000 Meter"], wrong=["5 Meilen"])
group(None, "湖有多远？", "5 km", right=["5公里", "五公里"], wrong=["5米"])
group(
    None,
    "¿Cuándo cayó el muro?",
    "1989-11-09",
    right=["El 9 de noviembre de 1989.", "09/11/1989"],
    wrong=["11/09/1989"],
)
group(None, "壁が崩壊したのはいつですか？", "1989-11-09", right=["1989年11月9日です。"], wrong=["1989年9月11日です。"])
group(None, "Когда пала стена?", "1989-11-09", right=["9 ноября 1989 года"], wrong=["9 октября 1989 года"])
group(None, "火车几点出发？", "14:30", right=["下午2点30分", "下午2点半"], wrong=["上午2点30分"])
group(
    None,
    "Ist die Bewertung positiv, neutral oder negativ? „Die Suppe war kalt.“",
    "negativ",
    right=["Das ist eine negative Bewertung.", "Die Bewertung ist eindeutig negativ."],
    wrong=["Die Bewertung ist nicht negativ, sondern neutral.", "neutral bis negativ"],
)
group(
    None,
    "这条评论是正面、中性还是负面？“汤是凉的。”",
    "负面",
    right=["这条评论是负面的。"],
    wrong=["不是负面，是中性。", "中性或负面"],
)
