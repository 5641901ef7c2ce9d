"""A GAN that trains its critic in each turn, and its generator in every fifth."""

import torch
import truth
from torch import nn
from torch.utils.data import DataLoader

truth.expect()


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(32, 1)

    def forward(self, samples):
        truth.long_op(0.001 * len(samples))
        return self.score(samples).mean()


critic, generator = Critic(), nn.Linear(8, 32)
opt_c = torch.optim.Adam(critic.parameters(), lr=1e-4)
opt_g = torch.optim.Adam(generator.parameters(), lr=1e-4)

for i, real in enumerate(DataLoader(torch.randn(25 * 32, 32), batch_size=32)):
    truth.lap("input")
    opt_c.zero_grad()
    loss = critic(generator(torch.randn(32, 8)).detach()) - critic(real)
    loss.backward()
    opt_c.step()

    if i % 5 == 1:
        opt_g.zero_grad()
        (-critic(generator(torch.randn(8, 8)))).backward()
        opt_g.step()
    truth.tick()
