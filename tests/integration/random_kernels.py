"""Seeded random kernels that are free of races, each with a plain thread-by-thread evaluation of what it must give.

A kernel is a flat list of steps. Each step is some PTX and a Python function that does the same to one thread, so
the evaluation shares nothing with the compiler. To try many seeds:

    python tests/integration/random_kernels.py FIRST COUNT [--pack]
"""

import argparse
import math
import random
import sys
from dataclasses import dataclass, field

import numpy as np
from harness import PTX_HEADER, Driver, SealedDriver

WORD = 0xFFFFFFFF
REGISTERS = 6
TABLE = 1 << 16  # words of input
SLOTS = 16  # words of output for each thread and layout
COUNTERS = 8
LOCAL = 8
BLOCKS = [(32,), (64,), (96,), (128,), (1,), (7,), (33,), (50,), (16, 4), (16, 3), (8, 8), (8, 5), (32, 2), (48, 2)]
BLOCKS += [(24, 3), (5, 7), (4, 4, 4), (8, 2, 3), (3, 3, 3), (1, 40), (192,), (16, 8), (64, 2)]
GRIDS = [(1,), (2,), (3,), (2, 2), (1, 1, 2)]
EDGES = [0, 1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 64, 255, 0x7FF0, 0xFFF0, 0x7FFFFFF0, 1 << 31, WORD - 9, WORD]


def signed(value, bits=32):
    value &= (1 << bits) - 1
    return value - (value >> (bits - 1) << bits)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {
    "add.u32": lambda a, b: a + b,
    "add.s32": lambda a, b: a + b,
    "sub.u32": lambda a, b: a - b,
    "mul.lo.u32": lambda a, b: a * b,
    "mul.hi.u32": lambda a, b: a * b >> 32,
    "mul.hi.s32": lambda a, b: signed(a) * signed(b) >> 32,
    "and.b32": lambda a, b: a & b,
    "or.b32": lambda a, b: a | b,
    "xor.b32": lambda a, b: a ^ b,
    "min.u32": min,
    "max.s32": lambda a, b: max(signed(a), signed(b)),
}
SHIFTS = {
    "shl.b32": lambda a, b: a << min(b, 32),
    "shr.u32": lambda a, b: a >> min(b, 32),
    "shr.s32": lambda a, b: signed(a) >> min(b, 32),
}
DIVISIONS = {
    "div.u32": lambda a, b: a // b,
    "rem.u32": lambda a, b: a % b,
    "div.s32": lambda a, b: quotient(signed(a), b),
    "rem.s32": lambda a, b: signed(a) - quotient(signed(a), b) * b,
}
COMPARISONS = {
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
}
SHUFFLES = {
    "idx": lambda lane, b: b,
    "up": lambda lane, b: lane - b,
    "down": lambda lane, b: lane + b,
    "bfly": lambda lane, b: lane ^ b,
}

RECURSION = """
.func (.param .b32 result) fold(.param .b32 depth, .param .b32 seed) {
  .reg .b32 %d, %s, %t; .reg .pred %p, %odd;
  ld.param.b32 %d, [depth]; ld.param.b32 %s, [seed];
  setp.eq.u32 %p, %d, 0;
  @%p bra DONE;
  add.u32 %t, %s, %d; and.b32 %t, %t, 1; setp.ne.u32 %odd, %t, 0;
  sub.u32 %t, %d, 1;
  { .param .b32 a; .param .b32 b; .param .b32 r; st.param.b32 [a], %t; st.param.b32 [b], %s;
    call (r), fold, (a, b); ld.param.b32 %t, [r]; }
  mad.lo.u32 %s, %t, 3, %d;
  @%odd not.b32 %s, %s;
DONE:
  st.param.b32 [result], %s;
  ret;
}
"""


def fold(depth, seed):
    return seed if depth == 0 else (fold(depth - 1, seed) * 3 + depth) ^ -((seed + depth) & 1)


class Undefined(Exception):
    """The kernel's barriers and collectives do not pair up, so it has no answer."""


@dataclass
class Wait:
    kind: str  # "barrier", or the collective
    members: int = 0
    offer: int = 0
    finish: object = None  # takes the offers of those who took part, by lane or thread


@dataclass
class Thread:
    values: dict
    memory: dict
    step: int = 0
    wait: Wait | None = None
    local: list = field(default_factory=lambda: [0] * LOCAL)

    def __getitem__(self, operand):
        return operand if isinstance(operand, int) else self.values[operand]

    def __setitem__(self, register, value):
        self.values[register] = value & WORD


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.block = (*self.random.choice(BLOCKS), 1, 1)[:3]
        self.grid = (*self.random.choice(GRIDS), 1, 1)[:3]
        self.threads = math.prod(self.block)
        self.total = self.threads * math.prod(self.grid)
        self.scalars = [self.random.randrange(1, 40), self.random.choice(EDGES)]
        self.table = np.random.default_rng(seed).integers(0, 1 << 32, TABLE, dtype=np.uint32)
        self.steps, self.labels, self.names, self.loops = [], {}, 0, []

        # Each kernel draws on a few features, so that the simple ones also appear alone.
        basic = [self.compute] * 4 + [self.load, self.load, self.store, self.store, self.widen, self.choose]
        extra = [self.exchange, self.count, self.shuffle, self.vote, self.subwarp, self.local, self.atomic]
        extra += [self.leave, self.wrap, self.record, self.lock, self.recurse, self.walk, self.clamp]
        self.simple = basic + self.random.sample(extra, self.random.randrange(4)) * 2
        self.nested = [self.branch] * 3 + [self.loop] * 2 + [self.tangle] * (self.random.random() < 0.2)
        self.bias = self.random.choice([0.0, 0.5, 1.0])  # how often a condition is uniform
        self.shuffle_mode = self.random.choice(list(SHUFFLES))

        for index in range(REGISTERS):
            self.operate("add.u32", f"%r{index}", self.source(), self.source())
        if self.random.random() < 0.3:
            self.crowd()
        if self.exchange in self.simple:
            self.exchange()  # so that every shared word has been written
        self.statements(self.random.randrange(4, 10), 0)
        self.label("END")
        for index in range(REGISTERS):
            self.store(f"%r{index}", SLOTS - 1 - index, by_thread=False)

    # Building blocks.

    def emit(self, ptx, effect):
        self.steps.append((ptx, effect))

    def assign(self, ptx, register, value):
        self.emit(ptx, lambda t: t.__setitem__(register, value(t)))

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def label(self, name):
        self.labels[name] = len(self.steps)
        self.emit(f"{name}:", lambda t: None)

    def jump(self, label, predicate=None, when=True):
        guard = f"@{'' if when else '!'}{predicate} " if predicate else ""
        self.emit(f"{guard}bra {label};", lambda t: label if not predicate or t[predicate] == when else None)

    def register(self):
        return f"%r{self.random.randrange(REGISTERS)}"

    def uniform(self):
        return self.random.choice(["%n", "%big", "%bx", self.random.choice(EDGES), self.random.randrange(40)])

    def source(self):
        counters = [counter for counter, _, _ in self.loops]
        named = ["%flat", "%flat", "%gid", "%tx", "%ty", "%tz", "%lane", *counters]
        registers = [self.register() for _ in range(5)] if len(self.steps) >= REGISTERS else []
        return self.random.choice([*named, *registers, self.uniform(), self.uniform(), self.uniform()])

    def operate(self, name, target, a, b):
        operation = (ARITHMETIC | SHIFTS | DIVISIONS)[name]
        self.assign(f"{name} {target}, {a}, {b};", target, lambda t: operation(t[a], t[b]))
        return target

    def temporary(self, name, a, b):
        return self.operate(name, self.name("%v"), a, b)

    def index(self):
        """Often strided, as real indices are."""
        value = self.source()
        if self.random.random() < 0.5:
            value = self.temporary("mul.lo.u32", value, self.random.choice([1, 2, 3, 4, 33, WORD, "%n"]))
        return self.temporary("add.u32", value, self.source())

    def compare(self, how, a, b, kind="u32"):
        predicate, view = self.name("%p"), signed if kind == "s32" else int
        test = COMPARISONS[how]
        self.assign(f"setp.{how}.{kind} {predicate}, {a}, {b};", predicate, lambda t: test(view(t[a]), view(t[b])))
        return predicate

    def condition(self):
        if self.random.random() < self.bias:
            a = self.loops[-1][0] if self.loops and self.random.random() < 0.5 else self.uniform()
            a, b = self.temporary("add.u32", a, self.uniform()), self.uniform()
        elif self.random.random() < 0.5:
            a, b = self.temporary("and.b32", self.source(), self.random.choice([1, 3, 16, 31, 32])), 1
        else:
            a, b = self.temporary("add.u32", self.source(), self.uniform()), self.source()
        return self.compare(self.random.choice(list(COMPARISONS)), a, b, self.random.choice(["u32", "s32"]))

    # Statements.

    def statements(self, count, depth):
        for _ in range(count):
            if depth < 3 and self.random.random() < 0.3:
                self.random.choice(self.nested)(depth + 1)
            elif self.loops and self.random.random() < 0.15:
                self.jump(self.random.choice(self.random.choice(self.loops)[1:]), self.condition())
            else:
                self.random.choice(self.simple)()

    def compute(self):
        family = self.random.choice([ARITHMETIC] * 4 + [SHIFTS, DIVISIONS])
        b = self.source()
        if family is SHIFTS:
            b = self.random.choice([1, 2, 3, 4, 5, 31, b])
        if family is DIVISIONS:
            b = self.random.choice([3, 8, 16, 32, 48, "%n", self.temporary("add.u32", self.low_bits(b, 63), 1)])
        self.operate(self.random.choice(list(family)), self.register(), self.source(), b)

    def crowd(self):
        """More live values than there are registers, so that the kernel runs in parts of a warp."""
        values = [self.temporary("xor.b32", "%gid", self.random.getrandbits(32))]
        for _ in range(self.random.choice([16, 40, 120])):
            values.append(self.temporary("mul.lo.u32", values[-1], self.temporary("shr.u32", values[-1], 9)))
            self.operate("add.u32", values[-1], values[-1], "%gid")
        target = self.register()
        for value in reversed(values):
            self.operate("xor.b32", target, self.temporary("mul.lo.u32", target, 33), value)

    def low_bits(self, value, mask):
        return self.temporary("and.b32", value, mask)

    def choose(self):
        target, a, b, p = self.register(), self.source(), self.source(), self.condition()
        self.assign(f"selp.b32 {target}, {a}, {b}, {p};", target, lambda t: t[a] if t[p] else t[b])

    def widen(self):
        target, a, factor = self.register(), self.index(), self.random.choice([1, 4, 12])
        kind, view = self.random.choice([("u32", int), ("s32", signed)])
        self.assign(
            f"mul.wide.{kind} %w, {a}, {factor}; mov.b64 {{%lo, %hi}}, %w; mad.lo.u32 {target}, %hi, 7, %lo;",
            target,
            lambda t: view(t[a]) * factor + 7 * (view(t[a]) * factor >> 32),
        )

    def load(self):
        """The index is cut to 16 bits, so that it wraps within the table."""
        target, a = self.register(), self.index()
        kind, start = self.random.choice([("u16", 0), ("s16", TABLE // 2)])
        view = (lambda x: x & 0xFFFF) if start == 0 else (lambda x: signed(x, 16))
        bits, size = self.random.choice([(32, 4), (32, 4), (32, 4), (16, 2), (8, 1)])
        table = self.table.view(f"u{size}")
        self.assign(
            f"cvt.u16.u32 %h, {a}; mul.wide.{kind} %lo, %h, {size}; cvt.s64.s32 %w, %lo; add.u64 %w, %w, %in; "
            f"ld.global.u{bits} {target}, [%w+{start * size}];",
            target,
            lambda t: int(table[start + view(t[a])]),
        )

    def walk(self):
        """A loop that does little but gather, for a number of trips that varies."""
        target, at, head = self.register(), self.low_bits(self.index(), 4095), self.name("L")
        left = self.low_bits(self.source(), 7)
        self.label(head)
        self.assign(
            f"mad.wide.u32 %w, {at}, 4, %in; ld.global.u16 {at}, [%w];", at, lambda t: int(self.table[t[at]]) & 0xFFFF
        )
        self.operate("sub.u32", left, left, 1)
        self.jump(head, self.compare("ge", left, 0, "s32"))
        self.operate("xor.b32", target, target, at)

    def clamp(self):
        """An index that follows a pattern except at an edge."""
        target, at = self.register(), self.index()
        for how in self.random.sample(
            ["min.u32", "and.b32", "xor.b32", "shr.s32", *DIVISIONS], self.random.randint(1, 2)
        ):
            amount = self.temporary("add.u32", "%n", self.random.choice([1, 40, 9000]))
            if how == "shr.s32":
                amount = self.temporary("and.b32", amount, 7)
            at = self.temporary(how, at, self.random.choice([amount, amount, 2, 8]))
        at = self.temporary("and.b32", at, TABLE - 1)
        self.assign(
            f"mad.wide.u32 %w, {at}, 4, %in; ld.global.u32 {target}, [%w];", target, lambda t: int(self.table[t[at]])
        )

    def wrap(self):
        """A 32-bit index that wraps within a warp. Only the lanes beyond the wrap have a valid address."""
        target, lead, done = self.register(), self.random.randrange(1, 40), self.name("L")
        kind, start = self.random.choice([("u32", 0), ("s32", 1 << 31)])
        near = self.temporary("sub.u32", self.temporary("add.u32", "%n", (start - lead) & WORD), self.scalars[0])
        a = self.temporary("add.u32", "%flat", near)
        self.jump(done, self.compare("lt", "%flat", lead))
        self.assign(
            f"mul.wide.{kind} %w, {a}, 4; add.u64 %w, %w, %in; add.u64 %w, %w, {start * 4}; "
            f"ld.global.u32 {target}, [%w];",
            target,
            lambda t: int(self.table[t[a] - start]),
        )
        self.label(done)

    def write(self, t, position, value):
        t.memory["out"][position] = value

    def store(self, value=None, slot=None, by_thread=None):
        """The first half of the output has a row for each slot, and the second a row for each thread."""
        value = self.temporary("add.u32", self.source(), 0) if value is None else value
        slot = self.random.randrange(SLOTS - REGISTERS) if slot is None else slot
        by_thread = self.random.random() < 0.3 if by_thread is None else by_thread
        stride, start = (SLOTS, SLOTS * self.total + slot) if by_thread else (1, slot * self.total)
        self.emit(
            f"mad.wide.s32 %w, %gid, {4 * stride}, %out; st.global.u32 [%w+{4 * start}], {value};",
            lambda t: self.write(t, start + stride * t["%gid"], t[value]),
        )

    def record(self):
        """Vector accesses."""
        count = self.random.choice([2, 4])
        registers = self.random.sample([f"%r{index}" for index in range(REGISTERS)], count)
        a, start = self.low_bits(self.index(), 1023), SLOTS * self.total + count
        stride = self.random.choice([count, 2 * count])

        def effect(t):
            for offset, register in enumerate(registers):
                self.write(t, start + SLOTS * t["%gid"] + offset, t[register])
            position = stride * t[a]
            for offset, register in enumerate(registers):
                t[register] = int(self.table[position + offset])

        vector = f"{{{', '.join(registers)}}}"
        self.emit(
            f"mad.wide.u32 %w, %gid, {4 * SLOTS}, %out; st.global.v{count}.u32 [%w+{4 * start}], {vector}; "
            f"mad.wide.u32 %w, {a}, {4 * stride}, %in; ld.global.v{count}.u32 {vector}, [%w];",
            effect,
        )

    def local(self):
        target, value = self.register(), self.register()
        to, source = (self.low_bits(self.source(), LOCAL - 1) for _ in range(2))

        def effect(t):
            t.local[t[to]] = t[value]
            t[target] = t.local[t[source]]

        self.emit(
            f"mad.wide.u32 %w, {to}, 4, %own; st.local.u32 [%w], {value}; "
            f"mad.wide.u32 %w, {source}, 4, %own; ld.local.u32 {target}, [%w];",
            effect,
        )

    def add_to_counter(self, ptx, counter, value):
        def effect(t):
            t.memory["counters"][t[counter]] = (t.memory["counters"][t[counter]] + t[value]) & WORD

        self.emit(f"mad.wide.u32 %w, {counter}, 4, %counters; {ptx}", effect)

    def atomic(self):
        counter, value = self.low_bits(self.source(), COUNTERS // 2 - 1), self.register()
        self.add_to_counter(f"red.global.add.u32 [%w], {value};", counter, value)

    def lock(self):
        value, again = self.register(), self.name("L")
        mutex = f"[%counters+{4 * (COUNTERS - 1)}]"
        self.add_to_counter(
            f"{again}: atom.acquire.gpu.global.cas.b32 %lo, {mutex}, 0, 1; setp.ne.u32 %q, %lo, 0; @%q bra {again}; "
            f"ld.global.u32 %lo, [%w]; add.u32 %lo, %lo, {value}; st.global.u32 [%w], %lo; "
            f"st.release.gpu.global.u32 {mutex}, 0;",
            COUNTERS // 2,
            value,
        )

    def recurse(self):
        target, depth, seed = self.register(), self.low_bits(self.source(), 3), self.register()
        self.assign(
            f"{{ .param .b32 a; .param .b32 b; .param .b32 r; st.param.b32 [a], {depth}; st.param.b32 [b], {seed}; "
            f"call (r), fold, (a, b); ld.param.b32 {target}, [r]; }}",
            target,
            lambda t: fold(t[depth], t[seed]),
        )

    def barrier(self):
        self.emit("barrier.sync 0;", lambda t: Wait("barrier"))

    def exchange(self):
        """Threads at different exchanges are still in step: all write, all wait, all read, all wait."""
        target, value = self.register(), self.register()
        other = self.temporary("rem.u32", self.index(), self.threads)
        self.emit(
            f"mad.lo.u32 %lo, %flat, 4, %tile; st.shared.u32 [%lo], {value};",
            lambda t: t.memory["tile"].__setitem__(t["%flat"], t[value]),
        )
        self.barrier()
        self.assign(
            f"mad.lo.u32 %lo, {other}, 4, %tile; ld.shared.u32 {target}, [%lo];",
            target,
            lambda t: t.memory["tile"][t[other]],
        )
        self.barrier()

    def count(self):
        target, p = self.register(), self.condition()
        for _ in range(2):  # barriers come in pairs, to stay in step with exchanges
            self.emit(
                f"barrier.red.popc.u32 {target}, 0, {p};",
                lambda t: Wait("barrier", 0, t[p], lambda votes: t.__setitem__(target, sum(votes.values()))),
            )

    def ballot(self, target, predicate, members=WORD):
        def finish(t, votes):
            t[target] = sum(vote << lane for lane, vote in votes.items())

        self.emit(
            f"vote.sync.ballot.b32 {target}, {predicate}, {members};",
            lambda t: Wait("vote", t[members], t[predicate], lambda votes: finish(t, votes)),
        )
        return target

    def vote(self):
        self.ballot(self.register(), self.condition())

    def shuffle(self, members=WORD):
        """A lane that takes no part has no value to give, so a ballot first finds out which do."""
        target, value, mode = self.register(), self.register(), self.shuffle_mode
        b = self.random.choice([1, 5, 16, self.low_bits(self.source(), 31)])
        present = self.ballot(self.name("%v"), "%yes", members)

        def effect(t):
            source = SHUFFLES[mode](t["%lane"], t[b])
            source = source if 0 <= source < 32 else t["%lane"]

            def finish(offers):
                if t[present] >> source & 1 and source not in offers:
                    raise Undefined  # the lane was at another ballot, not at this one
                t[target] = t[present] >> source & 1 and offers[source]

            return Wait("shfl", t[members], t[value], finish)

        clamp = 0 if mode == "up" else 31
        lane = {"idx": "mov.u32 %hi,", "up": "sub.u32 %hi, %lane,", "down": "add.u32 %hi, %lane,"}
        self.emit(
            f"shfl.sync.{mode}.b32 %lo|%q, {value}, {b}, {clamp}, {members}; "
            f"{lane.get(mode, 'xor.b32 %hi, %lane,')} {b}; selp.b32 %hi, %hi, %lane, %q; "
            f"bfe.u32 %hi, {present}, %hi, 1; setp.ne.u32 %q, %hi, 0; selp.b32 {target}, %lo, 0, %q;",
            effect,
        )

    def subwarp(self):
        p, done = self.condition(), self.name("L")
        members = self.ballot(self.name("%v"), p)
        self.jump(done, p, when=False)
        self.shuffle(members)
        self.label(done)

    def leave(self):
        p = self.condition()
        if self.random.random() < 0.5:
            self.jump("END", p)
        else:
            self.emit(f"@{p} ret;", lambda t: "EXIT" if t[p] else None)

    def branch(self, depth):
        other, done = self.name("L"), self.name("L")
        self.jump(other, self.condition())
        self.statements(self.random.randrange(1, 4), depth)
        self.jump(done)
        self.label(other)
        self.statements(self.random.randrange(3), depth)
        self.label(done)

    def loop(self, depth):
        head, again, done = (self.name("L") for _ in range(3))
        limit = self.low_bits(self.uniform() if self.random.random() < self.bias else self.source(), 3)
        counter = self.temporary("add.u32", 0, 0)
        self.label(head)
        self.loops.append((counter, again, done))
        self.statements(self.random.randrange(1, 4), depth)
        self.loops.pop()
        self.label(again)
        self.operate("add.u32", counter, counter, 1)
        self.jump(head, self.compare("le", counter, limit))
        self.label(done)

    def tangle(self, depth):
        """Jumps among a few blocks until the fuel is spent, which makes irreducible loops."""
        heads, done = [self.name("L") for _ in range(3)], self.name("L")
        fuel = self.temporary("add.u32", 0, 0)
        self.jump(self.random.choice(heads[1:]), self.condition())
        for head in heads:
            self.label(head)
            self.statements(1, depth + 1)
            self.operate("add.u32", fuel, fuel, 1)
            self.jump(done, self.compare("gt", fuel, 5))
            self.jump(self.random.choice(heads), self.condition())
        self.label(done)

    # The two ways to run it.

    def ptx(self):
        body = "\n  ".join(ptx for ptx, _ in self.steps)
        zeros = " ".join(f"st.local.u32 [%own+{4 * index}], 0;" for index in range(LOCAL))
        return f"""{PTX_HEADER}{RECURSION}
.visible .entry k(.param .u64 in, .param .u64 out, .param .u64 counters, .param .u32 n, .param .u32 big) {{
  .reg .b32 %r<{REGISTERS}>, %v<{self.names + 1}>, %tx, %ty, %tz, %bx, %flat, %gid, %lane, %n, %big, %tile, %lo, %hi;
  .reg .b64 %in, %out, %counters, %own, %w; .reg .b16 %h; .reg .pred %p<{self.names + 1}>, %q, %yes;
  .shared .align 4 .b8 tile[{4 * self.threads}]; .local .align 4 .b8 own[{4 * LOCAL}];
  ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u64 %counters, [counters];
  ld.param.u32 %n, [n]; ld.param.u32 %big, [big];
  mov.u32 %tile, tile; mov.u64 %own, own; setp.eq.u32 %yes, 0, 0; {zeros}
  mov.u32 %tx, %tid.x; mov.u32 %ty, %tid.y; mov.u32 %tz, %tid.z; mov.u32 %bx, %ctaid.x; mov.u32 %lane, %laneid;
  mov.u32 %lo, %ntid.y; mad.lo.u32 %flat, %tz, %lo, %ty; mov.u32 %lo, %ntid.x; mad.lo.u32 %flat, %flat, %lo, %tx;
  mov.u32 %lo, %ctaid.z; mov.u32 %hi, %ctaid.y; mad.lo.u32 %gid, %lo, {self.grid[1]}, %hi;
  mad.lo.u32 %gid, %gid, {self.grid[0]}, %bx; mad.lo.u32 %gid, %gid, {self.threads}, %flat;
  {body}
  ret;
}}
"""

    def advance(self, thread):
        """Run the thread until it waits. Returns whether it is still alive."""
        while thread.wait is None:
            if thread.step == len(self.steps):
                return False
            outcome = self.steps[thread.step][1](thread)
            thread.step += 1
            if isinstance(outcome, Wait):
                thread.wait = outcome
            elif outcome:
                thread.step = self.labels.get(outcome, len(self.steps))
        return True

    def evaluate_block(self, number, memory):
        x, y, _ = self.block
        memory = {**memory, "tile": [0] * self.threads}
        fixed = {"%bx": number % self.grid[0], "%n": self.scalars[0], "%big": self.scalars[1], "%yes": 1}
        alive = {}
        for flat in range(self.threads):
            position = {"%tx": flat % x, "%ty": flat // x % y, "%tz": flat // (x * y), "%lane": flat % 32}
            alive[flat] = Thread({**fixed, **position, "%flat": flat, "%gid": number * self.threads + flat}, memory)

        while alive := {flat: thread for flat, thread in alive.items() if self.advance(thread)}:
            groups = {}
            for flat, thread in alive.items():
                wait = thread.wait
                key = None if wait.kind == "barrier" else (flat // 32, wait.kind, wait.members)
                groups.setdefault(key, {})[flat if key is None else flat % 32] = thread
            complete = [group for key, group in groups.items() if self.is_complete(key, group, alive)]
            if not complete:
                raise Undefined
            for group in complete:
                if len({thread.wait.finish is None for thread in group.values()}) > 1:
                    raise Undefined  # counting and plain barriers must not be mixed
                offers = {index: thread.wait.offer for index, thread in group.items()}
                for thread in group.values():
                    if thread.wait.finish:
                        thread.wait.finish(offers)
                    thread.wait = None

    @staticmethod
    def is_complete(key, group, alive):
        if key is None:
            return len(group) == len(alive)
        warp, _, members = key
        return all(lane in group for lane in range(32) if members >> lane & 1 and warp * 32 + lane in alive)

    def evaluate(self):
        memory = {"out": [0] * (2 * SLOTS * self.total), "counters": [0] * COUNTERS}
        for number in range(math.prod(self.grid)):
            self.evaluate_block(number, memory)
        return memory["out"] + memory["counters"]

    def run(self, device):
        out, counters = np.zeros(2 * SLOTS * self.total, np.uint32), np.zeros(COUNTERS, np.uint32)
        scalars = map(np.uint32, self.scalars)
        device.run(self.ptx(), "k", self.table.copy(), out, counters, *scalars, grid=self.grid, block=self.block)
        return out.tolist() + counters.tolist()


def answerable(seed):
    """The first kernel of the seed's series that has an answer, and that answer."""
    for attempt in range(1000):
        kernel = Kernel(seed * 1000 + attempt)
        try:
            return kernel, kernel.evaluate()
        except Undefined:
            continue
    raise AssertionError(f"no kernel of seed {seed} has an answer")


def main():
    parser = argparse.ArgumentParser(description="Compare random kernels with their plain evaluation.")
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--pack", action="store_true", help="run from a sealed pack, not through the JIT")
    parser.add_argument("--print", action="store_true", help="print the PTX too")
    options = parser.parse_args()
    device = SealedDriver() if options.pack else Driver()
    wrong = 0
    for seed in range(options.first, options.first + options.count):
        kernel, expected = answerable(seed)
        print(kernel.ptx() if options.print else f"seed {seed}", end="\r", file=sys.stderr, flush=True)
        if kernel.run(device) != expected:
            wrong += 1
            print(f"seed {seed} is wrong: block {kernel.block}, grid {kernel.grid}", flush=True)
    print(f"{wrong} of {options.count} wrong")
    return wrong != 0


if __name__ == "__main__":
    sys.exit(main())
