"""Training jobs of two ranks on Lightning, accelerate and transformers, with their progress bars and
loggers: frameworks.py CASE [healthy]. Lightning starts its second rank itself.

The line that a finding must show is marked with the case's name and a full stop.
"""

import logging
import logging.handlers
import os
import queue
import signal
import sys

import torch
from torch.utils.data import DataLoader, TensorDataset

CASE = sys.argv[1]
FAULTY = "healthy" not in sys.argv


def batches(rows: int = 32) -> DataLoader[tuple[torch.Tensor, ...]]:
    return DataLoader(TensorDataset(torch.randn(rows, 8), torch.randn(rows, 1)), batch_size=4)


def lightning() -> None:
    import pytorch_lightning as pl

    class Net(pl.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.layer = torch.nn.Linear(8, 1)

        def training_step(self, batch: list[torch.Tensor], _: int) -> torch.Tensor:
            return (self.layer(batch[0]) - batch[1]).square().mean()

        def on_train_epoch_end(self) -> None:
            first, score = self.trainer.is_global_zero, 1.0 / (1 + self.current_epoch)
            if not FAULTY:
                self.log("score", score, sync_dist=True)
            elif CASE == "lightning_best" and first:
                self.log("score", score, rank_zero_only=True)
            elif CASE in ("lightning_log", "lightning_sizes") and first:
                self.log("score", score, sync_dist=True)
            elif CASE == "lightning_crash" and first:
                os.kill(os.getpid(), signal.SIGSEGV)  # lightning_crash.

        def on_train_start(self) -> None:
            os.write(1, b"ready\n")  # the progress bar has taken sys.stdout

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.SGD(self.parameters(), lr=0.01)

    keeps_best = CASE == "lightning_best"
    callbacks: list[pl.Callback] = [pl.callbacks.ModelCheckpoint(monitor="score", save_top_k=2)] if keeps_best else []
    callbacks.append(pl.callbacks.TQDMProgressBar() if keeps_best else pl.callbacks.RichProgressBar())
    trainer = pl.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=5, callbacks=callbacks,
                         enable_checkpointing=CASE != "lightning_log", logger=[pl.loggers.CSVLogger("logs"), pl.loggers.TensorBoardLogger("board")])
    trainer.fit(Net(), batches())  # lightning_best. lightning_log. lightning_sizes.


def accelerate_gather() -> None:
    from accelerate import Accelerator
    from tqdm import tqdm

    accelerator = Accelerator(cpu=True, log_with="tensorboard", project_dir="board")
    accelerator.init_trackers("run")
    model = torch.nn.Linear(8, 1)
    model, optimizer, data = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.01), batches())
    print("ready", flush=True)
    for x, y in tqdm(data, disable=not accelerator.is_main_process):
        loss = (model(x) - y).square().mean()
        accelerator.backward(loss)
        optimizer.step()
        accelerator.log({"loss": loss.item()})
    if accelerator.is_main_process or not FAULTY:
        logging.info("loss %s", accelerator.gather(loss.detach()))  # accelerate_gather.
    accelerator.wait_for_everyone()


def trainer_eval() -> None:
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

    config = BertConfig(vocab_size=50, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    rows = [{"input_ids": torch.randint(50, (6,)), "labels": i % 2} for i in range(32)]
    args = TrainingArguments("out", use_cpu=True, ddp_backend="gloo", max_steps=4, report_to=["tensorboard"], save_strategy="no", logging_steps=1)
    trainer = Trainer(BertForSequenceClassification(config), args, train_dataset=rows, eval_dataset=rows)
    trainer.train()
    print("ready", flush=True)
    if trainer.is_world_process_zero() or not FAULTY:
        trainer.evaluate()  # trainer_eval.
    trainer.accelerator.wait_for_everyone()


records: queue.Queue[logging.LogRecord] = queue.Queue()
logging.getLogger().addHandler(logging.handlers.QueueHandler(records))
logging.handlers.QueueListener(records, logging.StreamHandler()).start()
lightning() if CASE.startswith("lightning") else globals()[CASE]()
