"""The published models, assembled from stock PyTorch modules under the published parameter names."""

import math

import torch
from torch import nn


def stock_lstm_half(embedding, hidden, **options):
    return nn.ModuleDict(
        {"embedding": nn.Embedding(20, embedding), "lstm": nn.LSTM(embedding, hidden, batch_first=True, **options)}
    )


class StockLSTM(nn.Module):
    def __init__(self, embedding=128, hidden=256, dropout=0.2):
        super().__init__()
        self.encoder = stock_lstm_half(embedding, hidden, bidirectional=True)
        self.decoder = stock_lstm_half(embedding, 2 * hidden)
        self.decoder["fc"] = nn.Linear(2 * hidden, 20)
        self.dropout = nn.Dropout(dropout)

    def forward(self, source, prefix):
        _, final = self.encoder.lstm(self.dropout(self.encoder.embedding(source)))
        start = tuple(torch.cat([state[0], state[1]], dim=1)[None] for state in final)
        features, _ = self.decoder.lstm(self.dropout(self.decoder.embedding(prefix)), start)
        return self.decoder.fc(self.dropout(features))


class Sinusoids(nn.Module):
    def __init__(self, width):
        super().__init__()
        waves = (math.sin, math.cos)
        table = [[waves[i % 2](place / 10_000 ** (i // 2 * 2 / width)) for i in range(width)] for place in range(100)]
        self.register_buffer("pe", torch.tensor([table]))

    def forward(self, embedded):
        return embedded + self.pe[:, : embedded.shape[1]]


class StockTransformer(nn.Module):
    def __init__(self, width=256, layers=3, scale=None, norm_first=False, dropout=0.1):
        super().__init__()
        self.scale = scale or math.sqrt(width)
        self.encoder_embedding = nn.Embedding(20, width)
        self.decoder_embedding = nn.Embedding(20, width)
        self.pos_encoder = Sinusoids(width)
        self.pos_decoder = Sinusoids(width)
        self.transformer = nn.Transformer(
            width, 8, layers, layers, 4 * width, dropout, batch_first=True, norm_first=norm_first
        )
        self.fc_out = nn.Linear(width, 20)

    def forward(self, source, prefix):
        width = prefix.shape[1]
        features = self.transformer(
            self.pos_encoder(self.encoder_embedding(source) * self.scale),
            self.pos_decoder(self.decoder_embedding(prefix) * self.scale),
            tgt_mask=torch.ones(width, width, dtype=torch.bool, device=prefix.device).triu(1),
            src_key_padding_mask=source == 0,
            tgt_key_padding_mask=prefix == 0,
            memory_key_padding_mask=source == 0,
        )
        return self.fc_out(features)
