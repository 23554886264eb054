"""What a program defines round its functions, and how that changes between calls."""

from typing import NamedTuple


class Definition(NamedTuple):
    forms: list  # of which a structure has one. Each mentions only earlier definitions.
    refills: tuple = ()  # changes that give it new arrays. A new shape takes them all.
    changes: tuple = ()


# fmt: off
# These kinds differ within a family.
DATA = {
    "data": [6, "given($seed, $shape, $dtype$layout)", 1, "pool[:$rows]", "pool[1 : $rows + 1]", "pool[::2]",
             "pool[1::2]", "pool[$rows:][::-1]"],
    "slots": ["pass", "__slots__ = 'u', 'v', 'dt'"],
    "layout": [12, "", 1, ", 'F'", ", 'strided'"],
    "number": [6, "0.5", "1.5", "-2.0", 1, "0.0", "-0.0", "0.1", "2", "1", "1.0", "True", "np.float64(0.5)",
               "np.float32(0.5)", "np.int64(2)"],
    "count": [3, "2", 1, "0", "1", "3"],
    "argument": [12, "A", "B", 1, "A[::-1]", "A.copy()", "G", "obj.u", "items[0]", "$data"],
    "call": [
        8, "results.append(entry(A, B))", 4, "results.append(entry($argument, $argument, $number))",
        1, "results.append(entry($argument, s=$number, b=$argument))", "entry(A, B, i=$count)",
    ],
    "oddity": [
        2, "given($seed, $shape, $other_dtype)", 1, "given($seed, $shape, $dtype)[:1]",
        "given($seed, $shape, $dtype)[1:]", "given($seed, $shape, $dtype, 'read-only')",
        "given($seed, $shape, $dtype, 'subclass')", "given($seed, $shape, $dtype, 'special')",
    ],
}

_BASE = """\
class Base:
    $slots
    rate = $number
    def __init__(self, u, v, dt):
        self.u, self.v, self.dt = u, v, dt
    $members"""

# Shrinking can drop each paragraph.
MEMBERS = """\
def scaled(self, x):
    return x * self.dt

def advance(self, dt):
    self.u += dt * self.v
    self.v = self.scaled(self.u)

def __call__(self, x):
    return self.scaled(x) - self.v

@property
def energy(self):
    return self.u * self.u + self.v

@property
def half(self):
    return self.dt / 2

@property
def field(self):
    return self.v
@field.setter
def field(self, x):
    self.v = x + 1

@staticmethod
def double(x):
    return x + x

@classmethod
def rated(cls, x):
    return x * cls.rate"""

_KINDS = [
    "class Kind(Base):\n    pass",
    "class Kind(Base):\n    __slots__ = ()",
    "@dataclass(eq=False)\nclass Kind(Base):\n    u: object\n    v: object\n    dt: float = 0.5",
    "class Kind(Base):\n    rate = 3\n    def scaled(self, x):\n        return super().scaled(x) + self.u",
    "class Kind(Base):\n    def __getattr__(self, name):\n        if name != 'extra':\n"
    "            raise AttributeError(name)\n        return self.u * 2",
    "class Kind(Base):\n    def __setattr__(self, name, x):\n        log.append(name)\n"
    "        super().__setattr__(name, x)",
]

_SCOPE = """\
class Scope:
    def __init__(self, x):
        self.x = x
    def __enter__(self):
        return self.x
    def __exit__(self, kind, error, traceback):
        self.x = self.x * 2
        log.append((self.x, kind and kind.__name__))
        return kind is ValueError"""

_COUNTER = """\
def make_counter(last, calls):
    def counter(x):
        nonlocal last, calls
        calls += 1
        last, x = x, x + last * calls
        return x
    return counter
counter = make_counter($data, 0)"""


def _array(name):
    return Definition(
        [f"{name} = $data"], [f"{name} = $data"],
        [f"{name} = $oddity", f"{name} = $argument", f"{name}[...] = $data", f"{name} = {name}.copy()",
         f"{name} = {name}[...]", f"{name}.flags.writeable = $count != 0"],
    )


DEFINITIONS = {
    "pool": Definition(["pool = given($seed, $pool_shape, $dtype)"]),
    **{name: _array(name) for name in "ABGH"},
    "rng": Definition(["rng = np.random.default_rng(1)"], changes=["rng.random(dtype='float32')"]),
    "K": Definition(["K = $number"], changes=["K = $number", "K = $number", "K = -K"]),
    "N": Definition(["N = $count"], changes=["N = $count", "N = np.int64($count)"]),
    "items": Definition(
        ["items = [$data, $data]", "items = [A, $data]"], ["items[:] = [$data, $data]"],
        ["items[0] = $argument", "items[-1] = $oddity", "items.append($data)", "items.reverse()",
         "items = list(items)", "del items[1:]"],
    ),
    "table": Definition(
        ["table = {'u': $data, 'dt': $number}"], ["table = {'u': $data, 'dt': $number}"],
        ["table['dt'] = $number", "table['u'] = $argument", "table['w'] = $data", "table.pop('w', None)"],
    ),
    "Pair": Definition([
        "class Pair(namedtuple('Fields', 'u v dt')):\n"
        "    def mixed(self):\n        return self.u + self.dt * self.v",
    ]),
    "pair": Definition(
        ["pair = Pair($data, $data, $number)"], ["pair = Pair($data, $data, $number)"],
        ["pair = pair._replace(dt=$number)", "pair = pair._replace(u=$argument)"],
    ),
    "Base": Definition([_BASE], changes=[
        "Base.rate = $number", "Base.scaled = lambda self, x: x - self.dt", "Base.__call__ = Base.scaled",
        "Base.energy = property(lambda self: self.u)", "Base.double = staticmethod(np.negative)",
    ]),
    "Kind": Definition(_KINDS, changes=[
        "Kind.rate = $number", "Kind.scaled = lambda self, x: x", "Kind.half = $number",
        "Kind.dt = property(lambda self: 4.0, lambda self, dt: log.append(dt))",
    ]),
    "obj": Definition(
        [2, "obj = Kind($data, $data, $number)", 1, "obj = Kind(A, $data, $number)"],
        ["obj.u = $data", "obj.v = $data"],
        ["obj.dt = $number", "obj.dt = $number", "obj.u = $argument", "obj.v = obj.u", "obj.u = $oddity",
         "obj = Kind(obj.v, obj.u, $number)", "obj = Base(obj.u, obj.v, obj.dt)",
         "getattr(obj, '__dict__', {}).update(scaled=np.abs, extra=2.5, rate=$number)"],
    ),
    "proxy": Definition([
        "class Proxy:\n    def __getattr__(self, name):\n        return getattr(obj, name)\nproxy = Proxy()",
    ], changes=["proxy.dt = $number"]),
    "Scope": Definition([_SCOPE]),
    "blend": Definition(
        ["def blend(x, y=$data, *, w=$number):\n    return x * w + y",
         "blend = lambda x, y=$data, *, w=$number: x - y * w"],
        ["blend.__defaults__ = ($data,)"],
        ["blend.__kwdefaults__['w'] = $number", "blend.__defaults__ = ($number,)",
         "blend.__code__ = (lambda x, y, *, w: x + w).__code__", "blend = lambda x, y=1, w=2: x"],
    ),
    "total": Definition([
        "def total(first, *rest, **options):\n    for x in rest:\n        first = first + x\n"
        "    return first * options.get('scale', 1)",
    ], changes=["total = lambda x, y, scale: y - x"]),
    "apply": Definition(["def apply(function, x):\n    return function(x, x * 2) + 1"]),
    "steps": Definition([
        "def steps(x, y):\n    yield x + y\n    yield x * 2",
        "def steps(x, y):\n    z = x - y\n    yield z\n    z *= 2\n"
        "    log.append('resumed')\n    yield z + x",
    ]),
    "counter": Definition(
        [_COUNTER], ["cell(counter, 'last').cell_contents = $data"],
        ["counter = make_counter($data, $count)"],
    ),
    "spy": Definition(
        ["@foreign\ndef spy(x):\n    log.append(seen(x))\n    return x"], changes=["spy = lambda x: x"],
    ),
    "peek": Definition(["@foreign\ndef peek(*values):\n    log.append(seen(values))"]),
    "poke": Definition(["@foreign\ndef poke(x):\n    x[0] += 1\n    return 1"]),
    "keep": Definition(["@foreign\ndef keep(x):\n    log.append(x)"]),
    "tick": Definition(["@foreign\ndef tick():\n    log.append('tick')\n    return len(log) % 3"]),
    "rebind": Definition([
        "@foreign\ndef rebind(x):\n    obj.u, obj.dt = x, -obj.dt\n    return 1",
        "@foreign\ndef rebind(x):\n    global G, K\n    G, K = x, K + 1\n    return 1",
    ]),
    "show_locals": Definition([
        "@foreign\ndef show_locals():\n    names = sys._getframe(1).f_locals\n"
        "    log.append(seen({name: names[name] for name in 'abtusi' if name in names}))",
    ]),
}

LIB = Definition(
    ["G = given($seed, $shape, $dtype)\nK = $number\n"
     "def f0($signature):\n    $helper_body\n    return $array"],
    ["lib.G = $data"],
    ["lib.K = $number", "lib.G = $argument", "lib.f0 = lambda a, b: a - b",
     "lib.f0.__defaults__ = ($number, 0)"],
)
# fmt: on


def function(name, form):
    """A written function. The entry point's is called `body`, and the others are its helpers."""
    inside = "$entry_body\n    return $result" if name == "body" else "$helper_body\n    return $array"
    nested = inside.replace("\n", "\n    ")
    changes = [f"{name} = lambda a, b, s=1: a * s - b", f"{name} = foreign({name})"] * (name != "body")
    if form == "method":
        text = f"def method_{name}(self, $signature):\n    {inside}\nBase.{name} = method_{name}"
        return Definition([f"{text}\n{name} = obj.{name}"], changes=changes)
    if form == "closure":
        text = f"def make_{name}(c, k):\n    def {name}($signature):\n        nonlocal c, k\n        {nested}"
        text += f"\n    return {name}\n{name} = make_{name}($data, $number)"
        changes.append(f"cell({name}, 'k').cell_contents = $number")
        return Definition([text], [f"cell({name}, 'c').cell_contents = $data"], changes)
    changes.append(f"{name}.__defaults__ = ($number, *({name}.__defaults__ or ())[1:])")
    return Definition([f"def {name}($signature):\n    {inside}"], changes=changes)


def entry(form):
    forms = ["entry = decorate(body)"]
    if form == "method":
        forms.append("Base.run = decorate(body.__func__)\nentry = obj.run")
    return Definition(forms)


RESULT_CHANGES = [
    "results.clear()",
    "A = next((x for x in results[::-1] if np.ndarray is type(x) and x.shape == A.shape), A)",
    "A, B = B, A",
]
