"""Spots small talk, which needs no tools. When in doubt, a message is not casual."""

import re

_SOCIAL = (
    r"(hi|hello|hey|hiya|howdy|yo|greetings|good (morning|afternoon|evening|night)|bye|goodbye"
    r"|see you( later)?|cheers|thx|(many )?thanks( a lot| so much| again)?"
    r"|thank you( very much| so much| again)?|how are you( doing| today)?|how's it going"
    r"|(nice|good|great) (work|job))( there| octitui| octipus)?"
)
_SMALL_TALK = rf"{_SOCIAL}([,.!? ]+{_SOCIAL})*"
# A proper name, in ordinary capitals: not README, parseConfig or "this repo".
_NAME = r"(?-i:(the )?[A-Z][a-zà-ÿ]+(( (of|and|the))* [A-Z][a-zà-ÿ]+){0,3})"
_UNITS = r"(second|minute|hour|day|week|month|year|inch|foot|feet|mile|meter|ounce|pound)(e?s)?"
_TRIVIA = (
    r"(what is|what's) the (capital( city)?|currency|official language|longest river)"
    rf" (of|in) ({_NAME}|(?!the$|this$|that$|it$)[a-z]+)"
    rf"|who (painted|composed|discovered|invented|sculpted) {_NAME}"
    rf"|(when|where) was {_NAME} born"
    rf"|how many {_UNITS} (are there |are )?in (a|an|one) {_UNITS}"
    r"|(what is|what's) \d{1,4} ?([-+*x×]|plus|minus|times) ?\d{1,4}"
)


def is_casual(message: str) -> bool:
    if len(message) > 120:
        return False
    text = " ".join(message.replace("’", "'").split()).rstrip(".!? 👋🙂😊")
    return bool(re.fullmatch(f"{_SMALL_TALK}|{_TRIVIA}", text, re.I))
