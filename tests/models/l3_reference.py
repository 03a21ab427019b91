"""The L3 head the obvious way: a PyG graph for each pair, with the head's own weights and without dropout."""

import torch
from torch.nn import functional as F
from torch_geometric.data import Batch, Data
from torch_geometric.nn import SimpleConv, global_add_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, scatter

from ppiscale.models.experts import pair_features
from ppiscale.models.l3.head import LAST_TEMPERATURE

SOURCE, SPOKE, HUB, TARGET = range(4)


def both_ways(edges):
    return torch.cat([edges, edges.flip(0)], dim=1)


def convolve(network, kind, graphs, weights):
    x, edges = graphs.x, graphs.edge_index
    for layer, aggregation in enumerate(network.aggregations):
        linear = network.between[layer - 1][-1] if layer else network.first
        x = network.between[layer - 1][:-1](x) if layer else x
        if kind == "gin":
            x = linear(SimpleConv(combine_root="sum")(x, edges, weights))
        elif kind == "gcn":
            x = SimpleConv()(linear(x), *gcn_norm(edges, weights, len(x)))
        else:
            x, (looped, loop_weights) = linear(x), add_self_loops(edges, weights, 1.0, len(x))
            sender, receiver = (x @ aggregation.attention).T
            shares = loop_weights * F.leaky_relu(sender[looped[0]] + receiver[looped[1]], 0.2).exp()
            x = SimpleConv()(x, looped, shares / scatter(shares, looped[1])[looped[1]])
        x = (x + aggregation.bias).relu()
    return x


def gate_log_odds(head, ordered):
    """[ordered pairs, gates, K]. A pair's graph is its K paths, apart."""
    k, hub, spokes = head.settings.k, head.prompts.weight[0], head.prompts.weight[1:]
    edges = both_ways((torch.tensor([[0, 1, 2], [1, 2, 3]])[..., None] + 4 * torch.arange(k)).flatten(1))
    graphs = Batch.from_data_list(
        [Data(torch.stack(torch.broadcast_tensors(u, spokes, hub, v), dim=1).flatten(0, 1), edges) for u, v in ordered]
    )
    nodes = convolve(head.gate.network, head.settings.network, graphs, torch.ones(graphs.num_edges))
    paths = global_add_pool(head.gate.network.last(nodes), torch.arange(len(nodes)) // 4)
    return head.gate.classify(paths.relu()).unflatten(0, (len(ordered), k)).mT


def fan_graph(source, spokes, hub, target, gates):
    """Nodes: the source, the hub, the target, then the spokes."""
    k, joined, one = len(gates), gates.mean()[None], torch.ones(1)
    inner = 3 + torch.arange(k)
    outward = torch.cat(
        [torch.stack([inner, 0 * inner]), torch.stack([inner, 0 * inner + 1]), torch.tensor([[1], [2]])], 1
    )
    return Data(
        torch.cat([torch.stack([source, hub, target]), spokes]),
        both_ways(outward),
        weights=torch.cat([gates / k, gates / k, joined, gates, gates, joined]),
        role=torch.tensor([SOURCE, HUB, TARGET] + [SPOKE] * k),
        presence=torch.cat([one, joined, one, gates / k]),
    )


def surrogate_logits(head, fans):
    surrogate, graphs = head.surrogate, Batch.from_data_list(fans)
    nodes = surrogate.network.last(convolve(surrogate.network, head.settings.network, graphs, graphs.weights))
    roles = global_add_pool(nodes * graphs.presence[:, None], 4 * graphs.batch + graphs.role).unflatten(0, (-1, 4))
    if head.settings.readout == "sum":
        return surrogate.classify(roles.sum(1))
    ends = pair_features(roles[:, SOURCE], roles[:, TARGET], head.directed)
    return surrogate.classify(torch.cat([ends, roles[:, SPOKE], roles[:, HUB]], dim=1))


def reading(head, source, target, temperature=1.0):
    """Logits [pairs, outputs], and each path's probability [orders, pairs, gates, K]."""
    ordered = [*zip(source, target, strict=True), *([] if head.directed else zip(target, source, strict=True))]
    opened, gates = None, torch.ones(len(ordered), 1, head.settings.k)
    if head.gated:
        log_odds = gate_log_odds(head, ordered)
        opened = log_odds.sigmoid().unflatten(0, (-1, len(source)))
        gates = (log_odds.sigmoid() > 0.5).float()
        if head.training:
            soft = ((log_odds + torch.rand(log_odds.shape).logit(1e-6)) / temperature).sigmoid()
            gates = (soft > 0.5).float() + soft - soft.detach()
    hub, spokes = head.prompts.weight[0], head.prompts.weight[1:]
    fans = [fan_graph(u, spokes, hub, v, each) for (u, v), own in zip(ordered, gates, strict=True) for each in own]
    logits = surrogate_logits(head, fans).unflatten(0, (-1, len(source), gates.shape[1])).mean(0)
    return logits[:, 0] if gates.shape[1] == 1 else torch.einsum("pgg->pg", logits), opened


def loss(head, source, target, truth, progress):
    logits, opened = reading(head, source, target, LAST_TEMPERATURE**progress)
    total = F.binary_cross_entropy_with_logits(logits, truth)
    if opened is None:
        return total
    k, gamma, count = head.settings.k, head.settings.gamma, opened.sum(-1)
    too_few, too_many = (k * (1 - 1 / gamma) - count).clamp(min=0), (count - k / gamma).clamp(min=0)
    if head.settings.labels == "shared":
        truth = torch.tensor([[row.any() and row.sum() >= truth.sum() / len(truth)] for row in truth])
    return total + head.settings.weight * torch.where(truth > 0, too_few, too_many).mean() / k
