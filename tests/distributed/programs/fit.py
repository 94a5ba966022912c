"""Fits a classifier in each process, and prints what became of it."""

import json
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "training"))

import popdist
from abele import train
from fits import Classifier


class Counting(train.ModelCheckpoint):
    saves = 0

    def save_checkpoint(self, trainer, path):
        assert not Path(path).exists()
        self.saves += 1
        super().save_checkpoint(trainer, path)


policy = Counting(save_top_k=-1)
# The processes start from different weights, as when a user forgets to seed them.
classifier = Classifier(seed=popdist.getInstanceIndex(), shard_state=True)
classifier.fit(policy, batch_size=4, **json.loads(sys.argv[1]))
report = {
    "rank": classifier.trainer.rank,
    "saves": policy.saves,
    "best": policy.best_model_path,
    "metrics": classifier.metrics,
    "weights": classifier.model[0].weight.value.tolist(),
}
sys.stdout.write(json.dumps(report) + "\n")
