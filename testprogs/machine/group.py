"""A correct PyTorch program, which leaves it to gloo to choose an address."""
import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
dist.destroy_process_group()
