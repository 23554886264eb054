"""What functions are made of. `$kind` is a hole, and a number is the weight of the templates after it.

Every array has one shape, until a change between calls or a `$mistake` says otherwise. A template is used
only where the names in it are defined. Sums are of small whole numbers, and `+ 1` hides which zero won.
"""

# fmt: off
# The choices at the greatest depth, for the kinds that nest.
LEAVES = {
    "array": [3, "$local", 2, "$stored"],
    "scalar": [
        4, "s", "K", "k", "obj.dt", "self.dt", 2, "0.5", "2", "N", "i",
        1, "-1.5", "True", "np.float32(1.5)", "np.float64(0.25)", "np.int64(3)", "table['dt']", "pair.dt",
        "lib.K", "obj.half", "Base.rate", "obj.rate", "proxy.dt", "(s / 2)", "(-s)", "(N + 1)",
    ],
}

PLAINEST = {
    "array": "a", "stored": "a", "target": "a", "place": "t", "scalar": "2", "condition": "True",
    "mask": "(a > 0)", "index": "0", "result": "None", "layout": "", "number": "0.5", "argument": "A",
}

CODE = {
    "stored": [
        3, "G", "H", "obj.u", "obj.v", "self.u", "self.v", "c",
        1, "a", "items[0]", "items[-1]", "items[i % 2]", "table['u']", "pair.u", "pair[1]", "lib.G",
        "obj.field", "proxy.u", "table.get('w', b)", "getattr(obj, 'u')",
    ],
    "place": [
        3, "G", "obj.u", "self.u", "c",
        1, "$new", "H", "obj.v", "obj.field", "items[0]", "items[-1]", "table['u']", "table['w']", "lib.G",
    ],
    "target": [6, "$local", 4, "$stored", 1, "$view"],
    "view": [
        3, "$target[::-1]",
        1, "$target[:]", "$target[...]", "$target.T.T", "$target[None][0]", "np.asarray($target)",
        "$local1.reshape(-1).reshape($local1.shape)", "$local1.astype($local1.dtype, copy=False)",
        "$local1.ravel().reshape($local1.shape)",
    ],
    "operator": [3, "+", 2, "*", "-"],
    "ufunc": ["np.add", "np.multiply", "np.subtract"],
    "index": [3, "i", 1, "0", "-1", "i - 1", "N", "(i + N) % 3", "np.int64(1)"],
    "whole": ["np.floor(np.clip($array, -8, 8))"],
    "mask": [3, "($array > $scalar)", 1, "($array < $array)", "(($local > 0) & ($array != 2))"],
    "places": [3, "($whole.astype(int) % 3)", 1, "($whole.astype(int) // 3)", "$whole.astype(np.int8)"],
    "array": [
        24, "($array $operator $array)", 14, "($array * $scalar)", 6, "($scalar + $array)", "$view",
        8, "$helper($array, $array)", 3, "$helper($array, $array, $scalar)",
        "np.where($mask, $array, $array)",
        2, "$helper(b=$array, s=$scalar, a=$array)", "$array.copy()", "(-$array)", "($array / $scalar)",
        "obj.scaled($array)", "obj.energy", "obj($array)", "blend($array, $array)",
        "blend($array, w=$scalar)", "total($array, $array, scale=$scalar)", "sum(steps($array, $array))",
        "lib.f0($array, $array)", "($array if $condition else $array)", "spy($array)", "counter($array)",
        "self.scaled($array)", "rng.random($local.shape)", "rng.random(a.shape, np.float32)",
        "rng.uniform(-3, $scalar, size=a.shape)", "np.interp($array, [-2, 0, K + 3], (1, 0.5, 2))",
        1, "$helper(*($array, $array), **{'s': $scalar})", "($array ** 2)", "np.sqrt(abs($array))",
        "($array / $array)", "$ufunc($array, $array)", "np.maximum($array, 0.5)", "np.clip($array, -3, 3)",
        "(np.minimum($array, $array) + 1)", "np.roll($array, 1, axis=0)", "np.roll($array, i)",
        "np.concatenate([$array[1:], $array[:1]])", "($array.T + $array.T).T", "np.zeros($local.shape)",
        "np.zeros_like($array)", "np.full($local.shape, $scalar)", "np.array($array)", "($array * $mask)",
        "$array.astype(np.float32)", "$array.astype(float)", "($array - $array[$index])", "($array % 3)",
        "($array + ($whole.sum(axis=0) + 1))", "($array - ($array.max(axis=-1, keepdims=True) + 1))",
        "np.cumsum($array, axis=-1)", "np.add.accumulate($array)", "$array.cumsum().reshape(a.shape)",
        "($array + np.einsum('i...,i...', $whole, $whole))",
        "(np.ones((len(a), len(a))) @ $whole + 1)", "($array + $mask.astype(np.int64))",
        "(lambda x, y=$scalar: x * y + $array)($array)", "sum([x * $scalar for x in ($array, $array)])",
        "sum(x + $local for x in items[:2])", "[$local * j for j in range(3) if j != i][-1]",
        "{key: x + $scalar for key, x in (('p', $array), ('q', $array))}['q']", "next(steps($array, $array))",
        "Base.double($array)", "obj.rated($array)", "Pair($array, $array, $scalar).mixed()",
        "Kind($array, $array, $scalar).energy", "apply($helper, $array)", "apply(np.add, $array)",
        "$array.ravel()[$places]", "($array + $whole[$mask].sum())", "$array[np.arange(len(a))[::-1]]",
        "eval('a + b')", "locals()['a']", "$mistake",
    ],
    "mistake": [
        "($array + $array[1:])", "($array + $array[N + 2])", "($mask.astype(np.int8) + N * 60)",
        "($array * (1 / (N - 2)))", "$array.reshape(N + 1, -1).reshape(a.shape)", "($array + missing)",
        "($mask - $mask)", "($array + obj.extra)", "(table['w'] + $array)", "($array * 10 ** (N * 110))",
        "np.concatenate([$array, $array], axis=N - 1)[: len(a)]",
    ],
    "scalar": [
        60, "$leaf_scalar", 3, "($scalar * $scalar)", "$array[$index].item(0)", "$local[(0,) * a.ndim]",
        2, "$mask.sum()", "($whole.sum() + 1)", "($array.max() + 1)", "len($array)", "$array.shape[-1]",
        1, "float($array.min() + 1)", "($whole.ravel() @ $whole.ravel() + 1)", "$array.size",
        "max(s, $scalar)", "($scalar or $scalar)", "($scalar and $scalar)", "len(items)", "tick()",
        "$array.flat[i]",
    ],
    "condition": [
        3, "$scalar > 1", "i % 2", "$mask.any()", "N == 2",
        1, "$mask.all()", "0 < $scalar <= $scalar", "$target is $target", "$array is not None", "not items",
        "isinstance($array, np.ndarray)", "type($array) is np.ndarray", "isinstance($scalar, float)",
        "$array.dtype == np.float64", "$array.ndim == 1", "len($array) > 4", "'w' in table",
        "not ($condition)", "($condition and $condition)", "($condition or $condition)",
        "hasattr(obj, 'extra')", "np.shares_memory($target, $target)", "$array.flags.c_contiguous",
        "$array.flat[0] > 0",
    ],
    "statement": [
        36, "$new = $array", 14, "$target[...] = $array", "$local $operator= $array",
        8, "$place = $array", "$target[1:-1] = $array[2:] $operator $array[:-2]", "$compound", "$jump",
        5, "$new = $view", "$target[$index] = $array[$index]", "$ufunc($array, $array, out=$target)",
        3, "$target[$mask] = $scalar", "$target[$index] $operator= $scalar", "$target[1:] += $array[:-1]",
        "obj.u $operator= $array", "self.v *= $scalar", "G += $array", "c -= $array", "$new = $stored",
        "$new, $place = $array, $array", "items.append($array)", "peek($array, $scalar)", "poke($target)",
        "show_locals()", "rebind($array)", "obj.advance($scalar)", "$helper($target, $array)", "s = $scalar",
        "$new1 = $array\n$new2 = $new1[::-1]\n$new2[$index] = $scalar", "k = k + $scalar",
        "scratch = np.empty_like($array)\nscratch[1:] = $array[:-1]\nscratch[0] = $scalar\n$new = scratch",
        2, "$local1, $local2 = $local2, $local1", "obj.u, obj.v = obj.v, obj.u", "$new = $place = $array",
        "$target[::2] = $array[::2]", "$target[:i] = $scalar", "obj.dt = $scalar", "K = $scalar", "i += 1",
        "log.append($scalar)", "$local /= $scalar", "items[0] += $array", "keep($array)",
        1, "$target[$index], $target[$index] = $array[$index], $array[$index]", "N = (N + 1) % 4",
        "mask = $mask\n$target[mask] = $array[mask]", "$target[[0, 2]] += $scalar", "$target.fill($scalar)",
        "np.copyto($target, $array)", "$new = $ufunc($array, $scalar, out=$target)", "$target.T[0] = $scalar",
        "$ufunc($array, $scalar, out=$target, where=$mask)", "$target[1:] = $target[:-1]", "$array",
        "$new, *rest = [$array, $array, $array]", "$new, $new, s = pair",
        "$new, $new = steps($array, $array)", "pair = Pair($array, $array, $scalar)",
        "items.insert(0, items.pop())", "table.update(u=$array)",
        "log.append(($array, $array.shape, $condition))", "log.append($mask)", "log.append($array[$mask])",
        "log.append($array[$index])", "$target[(i,) * a.ndim] = $local[(i - 1,) * a.ndim] * $scalar",
        "$new = ($new1 := $array) * $new1", "$new = $local1 + ($local1 := $array)", "table.pop('w', None)",
        "$new = $local1 * $scalar + poke($local1) + $local1", "$new = obj.u + rebind($array) + obj.u",
        "mask = $mask\n$target[mask] += $array[mask] * $scalar", "$target[$places.ravel()[:3]] = $array[:3]",
        "np.add.at(scratch := np.zeros(5), $places, $whole)\nlog.append(scratch)",
        "chosen = $array[$mask]\n$local += $scalar\nlog.append(chosen)",
        "chosen = $whole[$mask] * 2\nlog.append(chosen.max() + 1)",
        "log.append(np.nonzero($mask)[0] + 0)", "log.append(np.bincount($places.ravel()))",
        "spare = $array\n$new = spare + $array\ndel spare", "$risk",
    ],
    "risk": [
        "del $local", "assert $condition", "$target[1:] = $array", "$target[N + 2] = $scalar",
        "np.broadcast_to($target, a.shape)[0] = $scalar", "if $condition:\n    raise KeyError($array)",
        "count = $mask.astype(np.int64)\ncount += $scalar\nlog.append(count)", "pair.u += $array",
        "$new, $new = $array", "$new = $array + $mistake", "$target.flags.writeable = False",
        "if $condition:\n    late = $array\n$new = $array + late", "$new, items[9] = $array, $array",
    ],
    "jump": [
        3, "if $condition:\n    break",
        "if $condition:\n    continue", 1, "if $condition:\n    return $array",
    ],
    "compound": [
        8, "for i in range($rounds):\n    $loop", 4, "if $condition:\n    $block",
        "if $condition:\n    $block\nelse:\n    $block",
        2, "for _ in range($rounds):\n    $loop", "for $new in ($array, $array):\n    $loop",
        "$counter1 = 0\nwhile $counter1 < 3 and $condition:\n    $counter1 += 1\n    $loop",
        "try:\n    $block\n    $risk\n    $block\nexcept Exception as error:\n"
        "    log.append((type(error).__name__, error.__traceback__.tb_lineno))\n    $block",
        "try:\n    $block\nfinally:\n    $block", "with Scope($array) as $new:\n    $block",
        "def inner(x):\n    nonlocal a\n    a = a * $scalar\n    return x + $array\n"
        "$new = a + inner($array) + a",
        1, "for i in range(1, 3):\n    $loop\nelse:\n    $block",
        "for i, $new in enumerate(items[:2]):\n    $loop", "for $new in steps($array, $array):\n    $loop",
        "for row, other in zip($target, $array):\n    row += other",
        "$counter1 = 2\nwhile $counter1:\n    $counter1 -= 1\n    $loop\nelse:\n    $block",
        "try:\n    $block\n    $new = $mistake\nexcept (ValueError, IndexError):\n    $block\n"
        "else:\n    $block",
        "try:\n    $block\n    $risk\nfinally:\n    show_locals()",
        "with Scope($array):\n    $block\n    $risk", "with np.errstate(all='ignore'):\n    $block",
        "if (s := $scalar) > 1:\n    $block",
        "with np.errstate(divide='raise'):\n    $block\n    $new = $array / $array",
        "later = lambda: a * $scalar\n$block\n$new = later()",
        "match $index:\n    case 0:\n        $block\n    case _:\n        $block",
    ],
    "rounds": [3, "3", 1, "2", "N", "len(a)", "1, len(a) - 1", "2, -1, -1"],
    "result": [
        4, "$array", 2, "$array, $local",
        1, "None", "$scalar", "[$local, $view]", "{'x': $array, 'm': $mask}", "Pair($array, $local, $scalar)",
    ],
    "signature": [
        4, "a, b, s=$number, i=1", 1, "a, b, s=$number, *rest, i=0, **options", "a, b, s=$number, *, i=2",
    ],
}
# fmt: on
