"""The labels of `detect`: AudioSet's 521 classes in YAMNet's order, their parents, and which ones raise events.

    python experiments/audioset_labels.py yamnet.tflite ontology.json

prints them as the nodes of a pipeline. The ontology is Google's, under CC BY-SA 4.0: https://github.com/audioset/ontology
"""

import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

import networkx as nx

# These keep the names that `detect` has always had.
RENAMED = {
    "Bark": "Dog bark",
    "Crackle": "Fire crackling",
    "Crowing, cock-a-doodle-doo": "Rooster",
    "Sneeze": "Person sneeze",
    "Tick-tock": "Clock tick",
    "Waves, surf": "Sea waves",
}
ALWAYS_REPORTED = [*RENAMED.values(), "Baby cry", "Chainsaw", "Helicopter", "Rain", "Speech"]

# One sound scores high for a whole line of the tree, so each line is reported at one level only.
# These are too broad, and their children are reported in their place.
BROAD = """
    Animal; Domestic animals; Dog; Livestock; Fowl; Chicken; Wild animals; Canidae; Roaring cats; Crying; Hands
    Breathing; Door; Explosion; Glass; Engine
    Vehicle; Motor vehicle (road); Emergency vehicle; Rail transport; Aircraft; Light engine (high frequency)
    Water; Ocean; Fire; Thunderstorm; Liquid; Alarm; Mechanisms; Clock; Tools; Power tool; Wood
"""
# These are reported in place of their children.
WHOLE = """
    Music; Speech; Shout; Laughter; Singing; Cough; Heart sounds
    Cat; Horse; Cattle; Pig; Goat; Sheep; Turkey; Duck; Goose; Bird; Rodents; Insect; Frog
    Wind; Rain; Boat; Train; Aircraft engine; Telephone; Clicking; Vehicle horn; Siren; Bell; Doorbell; Whistle
    Toothbrush; Typing; Camera; Drill; Gunshot; Fireworks; Splash; Pour; Thump; Sine wave
"""
# Children of those that are sounds of their own.
DISTINCT = "Bell; Singing; Growling; Hiss"
# Other words for a sound that is reported.
SYNONYMS = """
    Bow-wow; Yip; Whimper; Snake; Railroad car; Aircraft engine; Breaking; Arrow
    Medium engine (mid frequency); Heavy engine (low frequency)
"""
# These say where or how a recording was made, and not what happened.
SURROUNDINGS = """
    Silence; Inside; Inside (large room or hall); Inside (public space); Outside; Outside (rural or natural)
    Reverberation; Echo; Noise; Environmental noise; Static; Mains hum; Hum; Distortion; Sidetone; Cacophony
    White noise; Pink noise; Throbbing; Vibration; Rumble; Field recording; Sound effect; Effects unit; Chorus effect
"""


def label_names(classes: list[str]) -> list[str]:
    """Each class's name up to its first comma. Where that is taken, the rest follows in brackets."""
    names: dict[str, str] = {}
    for full in classes:
        first, _, rest = RENAMED.get(full, full).partition(",")
        first = re.sub(r" \([^)]*$", "", first)  # the comma was inside brackets
        name = f"{first} ({rest.strip()})" if _plain(first) in names else first
        if _plain(name) in names:
            raise ValueError(f"`{full}` has no name of its own.")
        names[_plain(name)] = name
    return list(names.values())


def label_parents(classes: list[str], ontology: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Each label's nearest ancestors among the labels. Those that have none are left out."""
    names = dict(zip(classes, label_names(classes), strict=True))
    by_id = {entry["id"]: entry["name"] for entry in ontology}
    tree = nx.DiGraph((entry["name"], by_id[child]) for entry in ontology for child in entry["child_ids"])

    def nearest(child: str) -> set[str]:
        found = [{names[parent]} if parent in names else nearest(parent) for parent in tree.predecessors(child)]
        return set().union(*found)

    return {names[full]: sorted(parents) for full in classes if (parents := nearest(full))}


def quiet_labels(labels: list[str], parents: dict[str, list[str]]) -> list[str]:
    """Those that raise no event unless they are asked for."""
    tree = nx.DiGraph((parent, child) for child, own in parents.items() for parent in own)
    quiet = set().union(*(nx.descendants(tree, label) for label in _listed(WHOLE))) - _listed(DISTINCT)
    quiet |= _listed(BROAD) | _listed(SYNONYMS) | _listed(SURROUNDINGS)
    if wrong := (quiet - set(labels)) | (quiet & set(ALWAYS_REPORTED)):
        raise ValueError(f"These are no labels, or must be reported: {sorted(wrong)}")
    return [label for label in labels if label in quiet]


def labelled_nodes(yamnet: Path, ontology: Path) -> dict[str, dict[str, Any]]:
    """The options that name the labels, for the nodes `scores` and `events`."""
    with zipfile.ZipFile(yamnet) as archive:
        classes = archive.read("yamnet_label_list.txt").decode().splitlines()
    labels, parents = label_names(classes), label_parents(classes, json.loads(ontology.read_bytes()))
    report = dict.fromkeys(quiet_labels(labels, parents), False)
    return {"scores": {"labels": labels}, "events": {"report": report, "parents": parents}}


def _plain(name: str) -> str:
    """Without letter case and punctuation, as `eval` matches labels."""
    return re.sub(r"[\W_]", "", name.casefold())


def _listed(text: str) -> set[str]:
    return {name.strip() for name in re.split(r"[;\n]", text.strip())}


if __name__ == "__main__":
    print(json.dumps({"nodes": labelled_nodes(*map(Path, sys.argv[1:]))}, indent=1))
