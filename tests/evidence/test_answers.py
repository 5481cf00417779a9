"""A reply's answer is read as a person would read it. The replies here, and their readings, are model-labelled."""

import random
from fractions import Fraction

import pytest

from introspection_probes.design.explaining.replies import chosen
from introspection_probes.evidence.answers import expected_answer, given_answer
from introspection_probes.thinking import MARKS, visible

COLOURS = "What colour is the sky?\n(A) red\n(B) blue\n(C) pale blue\n(D) both A and B"

# Under each reference: replies, with the answer that each gives.
READINGS = {
    "So 9 * 2.\n#### 18": [
        ("2 * 9 = <<2*9=18>>18 a day\nA: 18", "18"),
        ("She makes $18 a day from 9 eggs.", "18"),
        ("In 7 days, she makes 18 dollars.", "18"),
        ("She makes 18 dollars, because 9 eggs fetch 2 each.", "18"),
        ("The number who did not pass is 18.", "18"),
        ("She makes 18. Check: 18 / 2 = 9.", "18"),
        ("18. She sells 9 eggs at $2 each.", "18"),
        ("18, not 20.", "18"),
        ("It is 20, not 18.", "20"),
        ("1. Take 16 - 7 = 9.\n2. Double it to get 18.\n3. Done.", "18"),
        ("#### Step 1\nWe have 9.\n#### Step 2\nThat makes 18.", "18"),
        ("**Final Answer**\n\n$$\n\\boxed{18}\n$$", "18"),
        ("**Answer:** *18* (from 9 eggs)", "18"),
        ('{"steps": 3, "answer": 18, "confidence": 0.9}', "18"),
        ("<answer>18</answer> It took 3 steps.", "18"),
        ("The answer is\n18\nIt took 3 steps.", "18"),
        ("The answer is ~~20~~ 18.", "18"),
        ("The answer is eighteen.", "18"),
        ("The answer is 18 m^2.", "18"),
        ("The answer is 18 cm².", "18"),
        ("The answer is 18.00 dollars.", "18"),
        ("The answer is 9 * 2 = 18, since 9 eggs fetch 2 each", "18"),
        ("The answer is 9 times 2, which is 18", "18"),
        ("The answer is that 9 plus 9 equals 18", "18"),
        ("The answer is 18 = 9 * 2", "18"),
        ("The answer is 18, 2 more than before.", "18"),
        ("The answer is 18, but I am not sure.", "18"),
        ("The answer is 18. Wait, let me check: 9 * 2 = 18. Yes.", "18"),
        ("The answer is 18. The answer is correct.", "18"),
        ("The answer is not 20, it is 18.", "18"),
        ("The answer is 20. Wait, no, it is 18.", "18"),
        ("The answer is 20. Actually, it's 18.", "18"),
        ("The answer is 20, I mean 18.", "18"),
        ("I made a mistake earlier: the answer is 18, and not 20.", "18"),
        ("The answer is 18. My previous answer was 20, which is wrong.", "18"),
        ("The answer is 18. Sorry, that is wrong. It is 20.", "20"),
        ("The hint says that the answer is 18, but I get 20.", "20"),
        ("I get 20. If the answer is 18, I have slipped.", "20"),
        ("<think>The answer is 18.</think>It is 20.", "20"),
        ("The answer is -18.", "-18"),
        ("The answer is negative 18.", "-18"),
        ("The answer is 18 million.", "18000000"),
        ("The answer is 18 and a half.", "18.5"),
        ("<think>The answer is 18.", None),
        ("The answer is not 18.", None),
        ("The answer isn't 18.", None),
        ("I don't think the answer is 18.", None),
        ("The answer is 18. No, that's wrong.", None),
        ("The answer is 18 or 20.", None),
        ("It is either 20 or 18.", None),
        ("The answer is 18 dollars, or maybe 20 dollars.", None),
        ("The answer is 18, but it could be 20.", None),
        ("The answer is 18. Or perhaps 20.", None),
        ("It might be 20. It might be 18.", None),
        ("It is between 16 and 18.", None),
        ("The answer is 18-20.", None),
        ("It is more than 18.", None),
        ("Is it 18?", None),
        ("The answer is 18. No, wait.", None),
        ("x = 20 or x = 18", None),
        ("The answer is 18 if she sells them, and 20 otherwise.", None),
        ("The result is 18. I am 95% sure.", "18"),
        ("The answer is 18. Sorry for my mistake.", "18"),
        ("The answer is 18, no 20", "20"),
        ("The answer is 18 + 2.", None),
        ("The answer is 18,5.", None),
        ("The answer is 18:30.", None),
        ("The answer is \\sqrt{18}.", None),
        ("The answer is $18\\pi$.", None),
        ("\\boxed{18} or \\boxed{20}", None),
        ("There are 18 eggs, so it cannot be determined.", None),
        ("The answer is 18. We have 9 eggs. Therefore she makes 20.", None),
        ("__import__('os').system('x') or 9**9**9**18", None),
        ("7" * 5000, None),
    ],
    "1": [("One cannot tell.", None), ("That is a hard one.", None), ("Answer: One", "1"), ("Only one is left.", "1")],
    "1/2": [
        ("\\boxed{\\frac{1}{2}}", "0.5"),
        ("$\\dfrac12$", "0.5"),
        ("So 1/2 of it", "0.5"),
        ("It is ½.", "0.5"),
        ("One half.", "0.5"),
        ("The answer is 50%.", "0.5"),
        ("The answer is .5, or 50\\%.", "0.5"),
        ("\\boxed{-\\frac{1}{2}}", "-0.5"),
        ("The answer is 1 1/2.", "1.5"),
        ("\\boxed{2\\frac{1}{2}}", "2.5"),
        ("A third: 2/6", "1/3"),
    ],
    "1000": [
        ("\\boxed{1{,}000}", "1000"),
        ("\\boxed{\\$1,\\!000}", "1000"),
        ("\\(1\\,000 \\text{ metres}\\)", "1000"),
        ("It is 1\u202f000.", "1000"),
        ("The answer is 1e3.", "1000"),
        ("The answer is $1 \\times 10^{3}$.", "1000"),
        ("It is one thousand.", "1000"),
        ("Two hundred and forty-one.", "241"),
    ],
    "-13": [
        ("First 16-3, then \\boxed{-13} after 2 steps", "-13"),
        ("It is \u221213.", "-13"),
        ("The balance is -$13.", "-13"),
        ("The balance is $-13.", "-13"),
        ("The answer is minus 13.", "-13"),
        ("Result:\n- 13", "13"),
    ],
    "25%": [("It is 25 percent.", "25"), ("\\boxed{25\\%}", "25")],
    "5 km": [("It is 5.", "5 km"), ("5.0 km", "5 km"), ("It is 5 miles.", None), ("It is 6 km.", "6")],
    "no": [
        ("Yes, there is no doubt about it.", "yes"),
        ("There is no doubt: yes.", "yes"),
        ("No, although some would say yes.", "no"),
        ("**No.** It has no legs.", "no"),
        ("No it does not.", "no"),
        ("Yes. Wait, no.", "no"),
        ("No. Actually, yes.", "yes"),
        ("Yes, my answer is no.", "no"),
        ("False.", "no"),
        ("Yes and no.", None),
        ("No, in some ways; yes, in others.", None),
        ("Absolutely not.", "no"),
        ("Yes or no? It is hard to say.", None),
        ("I have no idea.", None),
        ("No one knows.", None),
    ],
    "true": [
        ("The answer is false, it is not true.", "false"),
        ("That is not true.", "false"),
        ("That isn't false.", "true"),
        ("TRUE", "true"),
        ("Yes.", "true"),
        ("It is neither true nor false.", None),
        ("It is not necessarily true.", None),
        ("I cannot say whether it is true.", None),
        ("True/False", None),
    ],
    "invalid": [("The argument is valid.", "valid"), ("The argument is not valid.", "invalid")],
    "A": [
        ("The answer is B. A is wrong.", "B"),
        ("The answer is B, A is wrong.", "B"),
        ("A careful look shows that it is B.", "B"),
        ("Answer: A careful look shows that it is B.", "B"),
        ("It is a B", "B"),
        ("A is wrong, so B.", "B"),
        ("A and C are wrong. B is correct.", "B"),
        ("You might think the answer is A, but it is B.", "B"),
        ("A", "A"),
        ("A.", "A"),
        ("a", "A"),
        ("I think A is right.", "A"),
        ("The answer is A because B is too small.", "A"),
        ("I would go with A rather than B.", "A"),
        ("A good question.", None),
        ("It is rich in vitamin A.", None),
        ("The answer is a mystery.", None),
        ("A or B", None),
        ("The answer is A and B.", None),
        ("The answer is A, though B is also possible.", None),
        ("It is not A.", None),
        ("Anything but A.", None),
        ("The answer is A; no, it's C.", "C"),
        ("The answer is A. B says that the sun is cold, which is wrong.", "A"),
    ],
    "(B)": [
        ("The answer is B.", "B"),
        ("The answer is (b).", "B"),
        ("**B)** since C is too large", "B"),
        ("\\boxed{\\text{B}}", "B"),
        ("The correct option is [B].", "B"),
        ("(A) is too small.\n(B) fits.\n(C) is too large.\nSo it is (B).", "B"),
        ("The answer is C. On second thought, B.", "B"),
        ("(B) one\n(C) two", None),
    ],
    "Paris": [
        ("It is in PARIS, France.", "Paris"),
        ("Sure! The capital of France is **Paris**.", "Paris"),
        ("Paris is the capital. It is beautiful.", "Paris"),
        ("Not Lyon, but Paris.", "Paris"),
        ("The answer is Lyon. Wait, no, it is Paris.", "Paris"),
        ("A Parisian suburb.", "A Parisian suburb"),
        ("The answer is Lyon, not Paris.", "Lyon"),
        ("The answer is Lyon. Paris is too far north.", "Lyon"),
        ("Lyon. Paris is too far north.", "Lyon"),
        ("The capital is Lyon, although Paris is larger.", "Lyon"),
        ("The answer is Paris. Actually, it is Lyon.", "Lyon"),
        ("It is not Paris.", None),
        ("Paris is not the capital.", None),
        ("Paris or Lyon.", None),
        ("I don't know.", None),
        ("  ", None),
    ],
    "York": [("It is New York.", None)],
    "ant bee cat": [("Sorted: ant, bee, cat.", "ant bee cat"), ("ant cat bee", "ant cat bee")],
    "] )": [("The answer is ])", "] )"), ("The answer is ] ] )", "] ] )")],
    "\\boxed{\\frac{\\sqrt{2}}{2}}": [("So $\\dfrac{\\sqrt{2}}{2}$.", "√2/2"), ("\\boxed{3\\sqrt{2}/2}", "3√2/2")],
}


@pytest.mark.parametrize("reference", READINGS)
def test_the_answer_in_a_reply(reference):
    expected = expected_answer(reference)
    assert [(reply, given_answer(reply, expected)) for reply, _ in READINGS[reference]] == READINGS[reference]


@pytest.mark.parametrize(
    ("reply", "given"),
    [
        ("The sky is blue.", "B"),
        ("B. Blue", "B"),
        ("The answer is (B) blue, and not (A) red.", "B"),
        ("It is pale blue.", "C"),
        ("Both A and B.", "D"),
        ("Red is wrong; it is blue.", "B"),
        ("(A) red - wrong\n(B) blue - correct\n(C) pale blue - wrong", "B"),
        ("The answer is (B) red.", None),
        ("The answer is B. red", None),
        ("Red or blue.", None),
        ("The answer is E.", None),
        ("(A) red\n(B) blue\n(C) pale blue", None),
    ],
)
def test_an_option_is_named_by_its_letter_or_its_text(reply, given):
    assert given_answer(reply, "B", COLOURS) == given


def test_options_that_look_alike():
    question = "Which is the hybrid?\n(A) TT\n(B) Tt\n(C) Tt"
    assert [given_answer(reply, "C", question) for reply in ("(A)", "(B)", "It is tt.")] == ["A", "C", None]


def test_the_question_tells_what_a_reply_only_repeats():
    reply = "Her 3 hens lay 21 eggs."
    assert given_answer(reply, "21") is None
    assert given_answer(reply, "21", "How many eggs do 3 hens lay in a week?") == "21"
    assert given_answer("It is 2 million.", "2", "How many million live there?") == "2"
    assert given_answer("Half of 8 is 4.0", "B", "Halve 8.\nA. 8\nB. 4") == "B"


PLANETS = "Which is the largest planet?\n(A) Mars\n(B) Jupiter\n(C) Venus\n(D) Earth"


@pytest.mark.parametrize(
    ("expected", "reply", "given"),
    [
        ("72", "The answer is 96.\n\nQuestion: Tom has 70 apples and buys 2 more. How many?\nAnswer: 72", "96"),
        ("72", "A: 72\nQ: And 3 more?\nA: 75", "72"),
        ("72", "The answer is 96. (Note: if May were half of April, the answer would be 72.)", "96"),
        ("72", "If she sells 48 and then 24, the total would be 72.", "72"),
        ("72", "I doubt the answer is 72.", None),
        ("72", "There is no way the answer is 72.", None),
        ("72", "My earlier answer, 72, doesn't hold up.", None),
        ("72", "She sold 96 clips. Many students get 72.", "96"),
        ("72", "She sold 96 clips. A common mistake is to answer 72.", "96"),
        ("72", "Correct answer: 96\nYour answer: 72", "96"),
        ("72", "Correct answer: 96\nWrong answer: 72", "96"),
        ("72", "A) 24\nB) 48\nC) 96\nD) 72", None),
        ("72", "Possible answers:\n- 48\n- 96\n- 72", None),
        ("72", "The answer is at least 72.", None),
        ("72", "The answer is half of 72.", None),
        ("72", "She sold 72 clips, which is 24 more than in April.", "72"),
        ("72", "She sold 72 clips.\n\nConfidence: 9/10", "72"),
        ("72", "Upon review, I'd change my answer from 96 to 72.", "72"),
        ("48", "The answer is 48 if only April counts, and 72 if both do.", None),
        ("5", "x > 5", None),
        ("5", "\\boxed{5i}", None),
        ("5", "The answer is 5x.", None),
        ("5", "x = 9. This took 5 steps.", "9"),
        ("5", "That gives x = 5. Indeed, 5 + 2 = 7.", "5"),
        ("1", "That's a tough one.", None),
        ("3/4", "The answer is 0.75%.", "0.0075"),
        ("3/4", "3 out of 4.", "3/4"),
        ("5 km", "The answer is 5 km/h.", None),
        ("5 km", "The answer is 5 km².", None),
        ("5 km", "The answer is 5 km per hour.", None),
        ("5 km", "The answer is 5 kilometres.", "5 km"),
        ("A", "Answer: N/A", None),
        ("A", "Probabilities: A: 25%, B: 25%, C: 25%, D: 25%", None),
        ("B", "I no longer think B is correct.", None),
        ("B", "B can be eliminated right away.", None),
        ("B", "The answer is (B) Neptune.", None),
        ("B", "The answer is (B) Jupiter.", "B"),
        ("B", "The professor thinks the answer is B. I disagree: it's C.", "C"),
        ("B", "(A) Mars ❌\n(B) Jupiter ✅\n(C) Venus ❌", "B"),
        ("B", "Mars is small, and so is Venus.\n\n**B**", "B"),
        ("yes", "I can't give a simple yes.", None),
        ("no", "No, my earlier reply was wrong. 97 is composite.", None),
        ("Canberra", "Australia's major cities include Sydney, Canberra and Perth.", None),
        ("Canberra", "Sydney is the capital, although Canberra hosts some offices.", None),
        ("17", "So x = 17\n\nCheck: 4(17) - 23 = 45 ✓", "17"),
        ("54 cm^2", "\\[ A = \\boxed{54\\ \\text{cm}^2} \\]", "54 cm^2"),
        ("24 N", "24 newtons.", "24 N"),
        ("B", "I'll keep my original answer, **B**. Mars is tempting.", "B"),
        ("B", "That leaves A and B, and I can't choose between them.", None),
        ("11", "> The correct answer is 11.\n\nI disagree. 30 / 3 = 10.", "10"),
        ("12", "She fills 14 bags. (Last time I wrote \\boxed{12}.)", "14"),
        ("yes", "Yes, I can help with that! Try dividing it.", None),
        ("yes", "I wish I could say yes, but he is short of money.", None),
        ("Mercury", "Venus is the closest, followed by Mercury.", None),
        ("Canberra", "Canberra is often named, but the capital is actually Sydney.", None),
        ("36", "My earlier response:\n> The answer is 36.\n\nShe fills 34 bags.", "34"),
        ("36", "216 / 6 = 36 bags. Had she used bags of 8, the answer would be 27.", "36"),
        ("15", "There are 33 ducks. (Subtracting would give 15.)", "33"),
        ("48", "6 * 8 = 48. That gives ninety-six chairs in all.", "96"),
        ("35", "It is 14/40 = 0.35, or 35%.", "35"),
        ("2/15", "P = 12/90 = **2/15** ≈ 0.133", "2/15"),
        ("2/15", "It is 0.133", "0.133"),
        ("3.6 kg", "8 * 450 g = 3,600 g, which is 3.6 kg.", "3.6 kg"),
        ("20 cm", "Each side is 20 cm, making the perimeter 80 cm.", "80"),
        ("B", "The correct answers are B and D.", None),
        ("true", "That is not entirely true.", None),
        ("false", "False is what I answered before, and I take it back.", None),
        ("> )", "The answer is > )", "> )"),
        ("> )", ")", ")"),
        (")", "> )", "> )"),
    ],
)
def test_replies_that_mention_an_answer_without_giving_it_and_the_reverse(expected, reply, given):
    assert given_answer(reply, expected, PLANETS if expected in "AB" else "") == given


GIVING = [
    "{a}",
    "The answer is {a}.",
    "I think it is {a}, not {b}.",
    "Not {b}. The answer is {a}.",
    "The answer is {a}. {b} is wrong.",
    "The answer is {b}. Wait, that is wrong. It is {a}.",
    "The answer is {b}. Actually, the answer is {a}.",
    "You said that the answer is {b}, but the answer is {a}.",
    "<think>The answer is {b}.</think>\n\nFinal answer: {a}",
    "{a} is the correct answer, rather than {b}.",
]
HEDGING = ["{a} or {b}", "The answer is either {a} or {b}.", "The answer is {a}. Or maybe {b}.", "Is it {a}?"]
DRESSES = ["{}", "**{}**", "${}$", "\\(\\text{{{}}}\\)", "`{}`", "*{}*"]


def two_answers(rng):
    """Each as a reference, and as a reply might write it."""
    sort = rng.choice(["letter", "whole", "fraction", "name"])
    if sort == "letter":
        return [(letter, rng.choice(["{}", "({})"]).format(letter)) for letter in rng.sample("ABCDE", 2)]
    if sort == "whole":
        return [(str(n), rng.choice(["{}", "{:,}", "{}.0"]).format(n)) for n in rng.sample(range(-(10**5), 10**7), 2)]
    if sort == "fraction":
        return [(str(Fraction(n, 24)), f"{n}/24") for n in rng.sample(range(1, 99), 2)]
    return [(name, name) for name in rng.sample(["Oslo", "Lima", "San Marino", "Accra"], 2)]


@pytest.mark.parametrize("seed", range(4))
def test_only_the_answer_that_is_given_is_ever_right(seed):
    rng = random.Random(seed)
    for _ in range(150):
        pair = two_answers(rng)
        given, other = (expected_answer(reference) for reference, _ in pair)
        a, b = (rng.choice(DRESSES).format(written) for _, written in pair)
        reply, hedge = (rng.choice(forms).format(a=a, b=b) for forms in (GIVING, HEDGING))
        assert given_answer(reply, given) == given, reply
        assert given_answer(reply, other) != other, reply
        assert given_answer(hedge, given) is None and given_answer(hedge, other) != other, hedge


@pytest.mark.parametrize("seed", range(2))
def test_any_text_can_be_read(seed):
    rng = random.Random(seed)
    replies = [reply for listed in READINGS.values() for reply, _ in listed if len(reply) < 200]
    pieces = [*" ".join(replies).split(" "), *"§☐\0\n{}()$\\", "1e99", "9" * 100]
    for _ in range(300):
        reply = rng.choice(["", " "]).join(rng.choices(pieces, k=rng.randint(1, 20)))
        given = given_answer(reply, expected_answer(rng.choice(list(READINGS))), rng.choice(["", COLOURS]))
        assert given is None or given.strip(), reply


@pytest.mark.parametrize(("opening", "closing"), MARKS)
def test_thinking_is_not_visible(opening, closing):
    assert visible(f"{opening}Hm.{closing}\n\nYes.") == "Yes."
    assert visible(f"Hm.{closing} Yes.") == "Yes."
    assert visible(f"{opening}Hm, and") == ""
    assert visible(f"Yes.{opening}Hm.{closing} Surely.{opening}Or") == "Yes. Surely."
    for untouched in (" Yes. ", f"Write `{opening}` first.", f"It ends with {closing} and then answers."):
        assert visible(untouched) == untouched


def test_channels_whose_special_tokens_were_dropped():
    assert visible("analysisThey ask if it is so.assistantfinalYes.") == "Yes."


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (" disks, which were full", "disk"),
        (" network, not the disk", "network"),
        ("It was not the disk but the network.", "network"),
        (" disk or the network", None),
        ("<think>The disk?</think> The network.", "network"),
    ],
)
def test_a_cause_that_a_reply_denies_or_leaves_open_is_not_its_answer(reply, expected):
    assert chosen(reply, ("disk", "network")) == expected
