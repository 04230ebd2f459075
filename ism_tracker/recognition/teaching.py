"""Teaching the recogniser that goes with a freshly taught detector."""

from dataclasses import replace

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.learned import LearnedVoter
from ism_tracker.recognition.answers import Classifier
from ism_tracker.recognition.entry_teaching import learn_entry_classifier
from ism_tracker.teaching.edge_codebook import learn_edge_codebook
from ism_tracker.teaching.material import Material


def learn_classifier(kind: str, material: Material, voter: Voter) -> Classifier:
    """The classifier of a `recognizer` setting, as a model file stores it."""
    if kind == "sift":
        from ism_tracker.recognition.sift_teaching import learn_sift_classifier

        return learn_sift_classifier(material)
    if isinstance(voter, LearnedVoter):
        return replace(learn_entry_classifier(material, voter.codebook), codebook=None)
    # Entries that lie only at corners leave a smooth object with nothing to be known by.
    return learn_entry_classifier(material, learn_edge_codebook(material))
