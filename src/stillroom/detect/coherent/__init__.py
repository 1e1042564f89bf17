"""The default method: change that neighbouring tones share, judged by how it behaves.

Packets become `ticks`, those `cues`, and those the opinions of a small `network`. `decide` sums
the opinions into two tiers, unless `sight` finds the link blind. It needs no training, but learns
its `background`, and can be told of `false_alarms`.
"""
