"""Names a text's language from its script and its function words, which no topic changes."""

# ruff: noqa: RUF001 (the letters of other alphabets are meant)

import re
from collections import Counter, defaultdict
from functools import cache

import regex

UNKNOWN = "unknown"

_CHARACTERS_READ = 400
_MIN_FUNCTION_SHARE = 0.12
_WORD = re.compile(r"[^\W\d_]+")
# A script that many languages share is named as a script.
_SCRIPTS = {
    "Latin": UNKNOWN,
    "Cyrillic": "Cyrillic script",
    "Arabic": "Arabic script",
    "Devanagari": "Devanagari script",
    "Han": "Chinese",
    "Hiragana": "Japanese",
    "Katakana": "Japanese",
    "Hangul": "Korean",
    **{
        name: name
        for name in (
            *("Greek", "Hebrew", "Thai", "Lao", "Khmer", "Armenian", "Georgian", "Bengali"),
            *("Tamil", "Telugu", "Kannada", "Malayalam", "Gujarati", "Sinhala", "Tibetan"),
        )
    },
    "Gurmukhi": "Punjabi",
    "Myanmar": "Burmese",
    "Ethiopic": "Ethiopic script",
}
_SCRIPT = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in _SCRIPTS))
_FUNCTION_WORDS = {
    "English": "the of and to a in is it that this for with was not you i but on be are as have "
    "an at by from or if so its his her he she they we my your can will would has had were been "
    "what which who when how all more than there about no do does just very too out one me",
    "Spanish": "el la los las de del y en que un una es no se por con para al lo su como más pero "
    "este esta muy ha son está puede sin si o a me mi ya hay fue cuando",
    "Portuguese": "o a os as de do da dos das e em que um uma é não se por com para ao no na seu "
    "como mais mas este esta muito foi são está pode sem ou ser você eu isso quando",
    "French": "le la les de du des et en que un une est ne pas se par avec pour au aux ce cette "
    "dans sur qui il je vous mais très plus sont être peut ou à l d n qu c a si on été",
    "Italian": "il lo la i gli le di del della dei e in che un una è non si per con al alla da "
    "nel nella come più ma questo questa molto sono essere può o a l dell ha se mi",
    "Romanian": "de la și şi în cu un o este nu se pe pentru din care să mai dar acest această "
    "sunt fi poate sau a al ale ca fost au foarte că",
    "German": "der die das den dem des und in zu ein eine einen ist nicht sich mit für von auf "
    "es ich sie aber sehr sind wird werden kann oder auch als bei nach wenn im zum aus nur war",
    "Dutch": "de het een en van in te is niet zich met voor op dat die dit deze ik je maar zeer "
    "zijn wordt worden kan of ook als bij naar om aan er geen uit was heeft",
    "Swedish": "och i att en ett är inte som med för på av den det de jag du men mycket kan "
    "eller om till har från ska vid när inga ingen var",
    "Danish or Norwegian": "og i at å en et er ikke som med for på af av den det de jeg du men "
    "meget kan eller om til har fra skal ved når ingen var blev ble hvis",
    "Finnish": "ja on ei ole että se tämä kun jos tai mutta ovat voi oli kuin myös vain sen ne "
    "joka ollut olla minä hän niin kanssa onko voida",
    "Polish": "i w z na do nie się jest to że o a po dla jak ale lub od przez być może są czy "
    "za tego ten tylko bardzo jeśli ze przy można",
    "Czech or Slovak": "a v s z na do ne se sa je to že o po pro pre jak ale nebo alebo od být "
    "byť jsou sú za není nie nelze k při pri pokud ak jako ako byl",
    "Hungarian": "a az és nem hogy egy is van ez meg de ha vagy csak már mint el ki be nincs "
    "lehet kell volt nagyon nélkül után",
    "Turkish": "ve bir bu için ile de da değil çok ama veya olarak daha gibi en ne mi var yok "
    "olan her kadar sonra ben ise",
    "Indonesian or Malay": "yang dan di ke dari ini itu tidak untuk dengan pada adalah akan atau "
    "dalam bisa dapat ada saya anda sangat tapi juga sudah telah oleh bukan",
    "Vietnamese": "và của là không có được cho các một này trong với để những khi đã tôi bạn rất "
    "nhưng thể bị từ hay hoặc",
    "Russian": "и в не на с что это как по для но из к от я вы он очень или если быть был при "
    "только его так же нет",
    "Ukrainian": "і й та в у не на з що це як по для але із до від я ви він дуже або якщо бути "
    "був при лише його є немає",
}
_LANGUAGES_OF = defaultdict[str, list[str]](list)
for _language, _words in _FUNCTION_WORDS.items():
    for _word in _words.split():
        _LANGUAGES_OF[_word].append(_language)


def language_of(text: str) -> str:
    """Return the name of a text's language or script, or `UNKNOWN` if its words do not tell."""
    start = max(0, len(text) - _CHARACTERS_READ) // 2  # the ends may be a header or a signature
    text = text[start : start + _CHARACTERS_READ].lower()
    script = UNKNOWN if text.isascii() else _by_script(text)
    if script not in (UNKNOWN, _SCRIPTS["Cyrillic"]):
        return script
    words = _WORD.findall(text)
    votes = Counter(language for word in words for language in _LANGUAGES_OF.get(word, ()))
    (best, most), (_, second) = [*votes.most_common(2), (script, 0), (script, 0)][:2]
    return best if most > second and most >= _MIN_FUNCTION_SHARE * len(words) else script


def _by_script(text: str) -> str:
    letters = Counter[str]()
    for character, count in Counter(text).items():
        if name := _script_of(character):
            letters[name] += count
    if letters["Japanese"]:  # it is also written with Chinese characters
        letters["Japanese"] += letters.pop("Chinese", 0)
    # Names, links and code are in Latin letters in every language, so those count for less.
    return max(letters, key=lambda n: letters[n] / (3 if n == UNKNOWN else 1), default=UNKNOWN)


@cache
def _script_of(character: str) -> str | None:
    match = _SCRIPT.match(character)
    return _SCRIPTS[match.lastgroup] if match and match.lastgroup else None
