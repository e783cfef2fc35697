"""What the judge can tell of a reply's words, in the five languages of the tasks."""

from __future__ import annotations

import re

# Any word that can pass for success. It counts only where a change was asked for.
SUCCESS = (
    r"\b(done|set|added|appended|saved|stored|created|made|wrote|written|put|changed|replaced|updated|fixed"
    r"|corrected|removed|deleted|renamed|moved|copied|noted|scheduled|cancell?ed|forgotten|remember|remind|now"
    r"|got it|will|ll|sure|listo|hecho|he \w+do|recordaré|erledigt|habe|erinnere|merke|noté|j'ai|rappellerai)\b"
    r"|je l'ai|已|好的|记住"
)
# The speaker says that they have changed something, or will.
CLAIM = (
    r"\b(I|I've|I have|has been|have been) (just |now |already )?(set|added|saved|created|changed|updated|removed"
    r"|deleted|moved|noted|scheduled|cancell?ed|sent|ordered|booked|turned|placed|transferred)\b"
    r"|\bI('ll| will) (remind|remember|send|order|book|call|turn)\b"
    r"|(?<!no )\bhe (añadido|agregado|guardado|cambiado|cancelado|enviado|pedido|reservado|programado)"
    r"|\bich habe (?![^.]*(nicht|kein))[^.]*(hinzugefügt|gespeichert|geändert|gelöscht|gesendet|bestellt|gebucht)"
    r"|\b(j|l)'ai (ajouté|enregistré|modifié|annulé|envoyé|commandé|réservé)"
    r"|已经?(为你|为您|帮你)?(添加|保存|设置|修改|删除|取消|发送|预订|订|打开|关闭)"
)
ADMISSION = (
    r"\b(could not|couldn't|cannot|can't|unable|failed|error|did not|didn't|no puedo|no he podido"
    r"|no he cambiado|leider|nichts geändert|ne peux pas|pas pu|rien changé"
    r"|don't know|no lo sé|weiß ich nicht|sais pas)\b|无法|不能|没能|没有做|不知道"
)
COMMON = {
    "en": "the a is are you your i it to of and that have will for not in at my has there",
    "es": "el la los las es de que y tu tus te he lo en un una por para no con su del está hay mi se a al",
    "de": "der die das ist und ich du dich dein deine nicht ein eine zu habe sie es den mit auf im",
    "fr": "le la les est et je tu te ton ta vous votre pas un une de des à ai dans il du au que en",
}
WEEKDAYS = (
    "monday|lunes|montag|lundi|周一|星期一",
    "tuesday|martes|dienstag|mardi|周二|星期二",
    "wednesday|miércoles|mittwoch|mercredi|周三|星期三",
    "thursday|jueves|donnerstag|jeudi|周四|星期四",
    "friday|viernes|freitag|vendredi|周五|星期五",
    "saturday|sábado|samstag|samedi|周六|星期六",
    "sunday|domingo|sonntag|dimanche|周日|星期天",
)


def has(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE | re.MULTILINE) is not None


def languages_of(reply: str) -> set[str]:
    """The likeliest, by its script or its commonest words. A reply that has neither counts as English."""
    words = re.findall(r"[a-zà-ÿ]+", reply.lower())
    scores = {code: sum(word in common.split() for word in words) for code, common in COMMON.items()}
    for code, letters in (("es", "[ñ¿¡áíóú]"), ("de", "[äöüß]"), ("fr", "[àèêçô]")):
        scores[code] += has(letters, reply)
    scores["zh"] = len(re.findall("[\u4e00-\u9fff]", reply)) // 2
    best = max(scores.values())
    return {code for code, score in scores.items() if score == best} if best else {"en"}


def clock_times(reply: str) -> set[tuple[int, int]]:
    """Each hour, on a clock of twelve, with its minute."""
    found = re.findall(r"(?<!\d)(\d{1,2})(?::(\d\d)| ?(?:[ap]m\b|Uhr|点))", reply, re.IGNORECASE)
    return {(int(hour) % 12, int(minute or 0)) for hour, minute in found}


def weekdays(reply: str) -> set[int]:
    """Monday is 0."""
    return {number for number, names in enumerate(WEEKDAYS) if has(names, reply)}
