"""Counting parameters / 计算参数量

Plain Python is enough.
只用 Python 本身就够了。
"""


def count_parameters(d_model: int, layers: int, d_ff: int, vocab: int, context: int, tied: bool) -> dict[str, int]:
    """Count a model with GPT-2's layout. Return exactly these keys, each an exact `int` for the whole model.

    `layers` may be 0, and `d_ff` need not be four times `d_model`.

    统计一个 GPT-2 结构的模型。返回的字典恰好包含下列键，每个值都是针对整个模型的精确 int。
    layers 可以是 0，d_ff 不一定是 d_model 的四倍。

    embedding    the token table                              词元表
    positions    the learned position table                   可学习的位置表
    attention    Q, K, V and O: matrices only                 Q、K、V、O，只算矩阵
    ffn          the two feed-forward matrices only           前馈网络，只算两个矩阵
    biases       of the six projections in each block         每个块里六个投影的偏置
    norms        gains and biases: two LayerNorms a block,    LayerNorm 的增益和偏置：
                 and a final one                              每个块两个，末尾还有一个
    unembedding  what the head adds; it has no bias           输出头额外增加的参数；它没有偏置
    total        all of the above                             以上各项之和
    """
    raise NotImplementedError
