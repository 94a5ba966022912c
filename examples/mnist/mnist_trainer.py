"""Trains on MNIST with the Trainer: by itself, under abele-launch, or as a job."""

import abele
from abele import Tensor, nn, ops, optim, train
from dataset import CLASSES, PIXELS, load_arrays
from flags import parse_trainer_flags
from loops import errors_reported

flags = parse_trainer_flags()
model = nn.Sequential(nn.Linear(PIXELS, 128), ops.gelu, nn.Dropout(0.1), nn.Linear(128, CLASSES))


def objective(images: Tensor, labels: Tensor) -> dict[str, Tensor]:
    scores = model(images)
    is_right = ops.equal(ops.argmax(scores, 1), labels)
    return {"loss": ops.cross_entropy(scores, labels), "accuracy": is_right}


with errors_reported("mnist_trainer"):
    data = train.Data(load_arrays(flags.datasets_dir, "train"), flags.batch_size, shuffle=True)
    test = train.Data(load_arrays(flags.datasets_dir, "t10k"), 500)
    dtype = abele.bfloat16 if flags.amp else abele.float32
    optimizer = optim.AdamW(model, flags.lr, compute_dtype=dtype)
    trainer = train.Trainer(max_epochs=flags.epochs, device=flags.device)
    metrics = trainer.fit(model, optimizer, objective, data, validation=test)
    if trainer.rank == 0:
        model.save(flags.model_dir / "model.safetensors")
        print(f"test accuracy: {100 * metrics['val_accuracy']:.2f}%")
