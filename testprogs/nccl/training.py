"""Faulty training jobs of two ranks, which need a real GPU: training.py CASE[,CASE…] [healthy].

The line that a finding must show is marked with the case's name and a full stop.
"""

import datetime
import os
import sys
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

FAULTY = "healthy" not in sys.argv
RANK = int(os.environ["RANK"])


def ready() -> None:
    os.write(1, b"ready\n")


def model() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.BatchNorm1d(64), torch.nn.Linear(64, 1)).cuda()


def step(net: torch.nn.Module) -> torch.Tensor:
    loss = net(torch.randn(4, 8, device="cuda")).square().mean()
    loss.backward()
    torch.optim.SGD(net.parameters(), lr=0.01).step()
    net.zero_grad()
    return loss.detach()


def warm(net: torch.nn.Module) -> torch.nn.Module:
    for _ in range(3):
        step(net).item()
    ready()
    return net


def uneven() -> None:
    net = warm(DistributedDataParallel(model(), broadcast_buffers=False))
    for _ in range(3 - (FAULTY and RANK == 1)):
        step(net).item()  # uneven.
    if FAULTY:
        time.sleep(1000)


def uneven_barrier() -> None:
    net = warm(DistributedDataParallel(model()))
    for _ in range(3 - (FAULTY and RANK == 1)):
        step(net).item()
    dist.barrier()  # uneven_barrier.


def uneven_exit() -> None:
    net = warm(DistributedDataParallel(model()))
    for _ in range(3 - (FAULTY and RANK == 1)):
        step(net).item()


def logged() -> None:
    net = warm(DistributedDataParallel(model()))
    for _ in range(3):
        loss = step(net)
        if RANK == 0 or not FAULTY:
            dist.all_reduce(loss)
            print(loss.item())  # logged.


def sharded() -> None:
    from torch.distributed.fsdp import fully_shard

    net = warm(fully_shard(model()))
    if RANK == 0 or not FAULTY:
        print([p.full_tensor().cpu().shape for p in net.parameters()])  # sharded.
    step(net).item()


def first() -> None:
    """The communicator is made at the first collective."""
    ready()
    if RANK == 0 or not FAULTY:
        dist.all_reduce(torch.ones(4, device="cuda"))  # first.
    if FAULTY:
        time.sleep(1000)


def split() -> None:
    """The default group is bound to a device, so that the other's communicator is split from its."""
    other = dist.new_group()
    for group in other, None:
        dist.all_reduce(torch.ones(4, device="cuda"), group=group)
    torch.cuda.synchronize()
    ready()
    dist.all_reduce(torch.ones(4, device="cuda"), group=other if FAULTY and RANK == 1 else None)
    torch.cuda.synchronize()  # split.


def pipeline() -> None:
    mine, theirs = torch.ones(1 << 20, device="cuda"), torch.ones(1 << 20, device="cuda")
    for turn in range(2):
        ops = [dist.P2POp(dist.irecv, theirs, 1 - RANK), dist.P2POp(dist.isend, mine, 1 - RANK)]
        for work in dist.batch_isend_irecv(ops[:1] if FAULTY and turn else ops):
            work.wait()
        torch.cuda.synchronize()  # pipeline.
        if not turn:
            ready()


def graph() -> None:
    data, captured = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    dist.all_reduce(data)
    torch.cuda.synchronize()
    with torch.cuda.graph(captured):
        dist.all_reduce(data)
    ready()
    for _ in range(3 - (FAULTY and RANK == 1)):
        captured.replay()
    torch.cuda.synchronize()  # graph.
    if FAULTY:
        time.sleep(1000)


def kernel() -> None:
    """It has no mistake: rank 1's GPU computes for some seconds before the collective."""
    net = warm(DistributedDataParallel(model()))
    if RANK == 1:
        torch.cuda._sleep(20_000_000_000 if FAULTY else 2_000_000_000)
    step(net).item()


def steady() -> None:
    """It has no mistake, and prints a result that depends on every step."""
    net = warm(DistributedDataParallel(model()))
    for _ in range(600):
        loss = step(net).item()
    print("loss", loss.hex())


def lightning() -> None:
    import pytorch_lightning as pl

    class Net(pl.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.layer = torch.nn.Linear(8, 1)

        def training_step(self, batch: list[torch.Tensor], _: int) -> torch.Tensor:
            return self.layer(batch[0]).square().mean()

        def on_train_epoch_end(self) -> None:
            ready()
            if RANK == 0 or not FAULTY:
                self.log("score", 1.0, sync_dist=True)

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.SGD(self.parameters(), lr=0.01)

    os.environ["LOCAL_RANK"] = "0"
    trainer = pl.Trainer(accelerator="gpu", devices=1, num_nodes=2, strategy="ddp", max_epochs=3)
    trainer.fit(Net(), DataLoader(TensorDataset(torch.randn(32, 8)), batch_size=4))  # lightning.


def trainer() -> None:
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

    os.environ["LOCAL_RANK"] = "0"
    config = BertConfig(vocab_size=50, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    rows = [{"input_ids": torch.randint(50, (6,)), "labels": i % 2} for i in range(32)]
    args = TrainingArguments("out", max_steps=4, report_to=["tensorboard"], save_strategy="no", logging_steps=1)
    runner = Trainer(BertForSequenceClassification(config), args, train_dataset=rows, eval_dataset=rows)
    runner.train()
    ready()
    if RANK == 0 or not FAULTY:
        runner.evaluate()  # trainer.
    runner.accelerator.wait_for_everyone()


os.environ["NCCL_HOSTID"] = f"node{RANK}"  # NCCL lets only different nodes use GPU 0
dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=int(os.environ.get("TIME_LIMIT", "600"))),
                        device_id=torch.device("cuda", 0) if "split" in sys.argv[1] else None)
for name in sys.argv[1].split(","):
    globals()[name]()
dist.destroy_process_group()
