"""Resumes through the distributed checkpoint API, which makes a dummy update of its own."""

import torch
import truth
from torch import nn
from torch.distributed.checkpoint import state_dict as checkpoints

truth.expect(layers={"cell": 3, "readout": 1})


class Unrolled(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(24, 24)
        self.readout = nn.Linear(24, 1)

    def forward(self, state):
        for _ in range(3):
            truth.long_op(0.018)
            state = self.cell(state).tanh()
        return self.readout(state)


def restore(model, optimizer):
    weights, moments = checkpoints.get_state_dict(model, optimizer)
    torch.save({"weights": weights, "moments": moments}, "saved.pt")
    saved = torch.load("saved.pt")
    checkpoints.set_state_dict(
        model, optimizer, model_state_dict=saved["weights"], optim_state_dict=saved["moments"]
    )


model = Unrolled()
optimizer = torch.optim.Adam(model.parameters())
restore(model, optimizer)
for _ in range(22):
    model(torch.randn(8, 24)).square().mean().backward()
    optimizer.step()
    truth.tick()
    optimizer.zero_grad()
