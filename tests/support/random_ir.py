"""Random modules that exercise every rule of the perf hints, recursion included."""

SPACES = [0, 1, 1, 1, 3, 4, 5]
DATA_TYPES = ["i8", "i32", "i64", "<3 x half>", "<4 x i32>", "{ i32, i64 }", "ptr addrspace(1)"]
PARAMETERS = "".join(f"ptr addrspace({space}) %p{space}, " for space in (0, 1, 3, 4, 5)) + "i32 %n"
PRELUDE = """target triple = "amdgcn-amd-amdhsa"
@table = addrspace(1) global [4096 x i32] zeroinitializer
@second = alias i32, getelementptr (i8, ptr addrspace(1) @table, i64 400)
declare i32 @outside(i32)
declare ptr addrspace(1) @same(i32, ptr addrspace(1) returned)
declare void @llvm.memset.p1.i32(ptr addrspace(1), i8, i32, i1)
"""


def pointer_type(space):
    return f"ptr addrspace({space})" if space else "ptr"


class _Function:
    def __init__(self, random, callees):
        self.random = random
        self.callees = callees
        self.lines = []
        self.integers = ["%n", "7"]
        self.pointers = {space: [f"%p{space}"] for space in SPACES}
        self.pointers[1] += ["@table", "@second"]
        self.pointers[1].append("getelementptr (i8, ptr addrspace(1) @table, i64 96)")

    def value(self, text):
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def integer(self):
        return self.random.choice(self.integers[-3:])

    def pointer(self, space):
        return f"{pointer_type(space)} {self.random.choice(self.pointers[space][-4:])}"

    def load(self):
        space, data = self.random.choice(SPACES), self.random.choice(DATA_TYPES)
        loaded = self.value(f"load {data}, {self.pointer(space)}")
        if data == "ptr addrspace(1)":
            self.pointers[1].append(loaded)
            return
        narrowing = {
            "i8": f"zext i8 {loaded} to i32",
            "i32": f"freeze i32 {loaded}",
            "<4 x i32>": f"extractelement <4 x i32> {loaded}, i32 {self.integer()}",
            "{ i32, i64 }": f"extractvalue {data} {loaded}, 0",
        }
        if data in narrowing:
            self.integers.append(self.value(narrowing[data]))

    def write(self):
        pointer, integer = self.pointer(self.random.choice([0, 1, 3])), self.integer()
        texts = [
            f"store i32 {integer}, {pointer}",
            f"store volatile {self.random.choice(DATA_TYPES)} zeroinitializer, {pointer}, align 1",
            f'atomicrmw add {pointer}, i32 {integer} syncscope("agent") monotonic',
            f"cmpxchg weak {pointer}, i64 0, i64 1 acquire monotonic",
            f"call void @llvm.memset.p1.i32({self.pointer(1)}, i8 0, i32 {integer}, i1 false)",
        ]
        text = self.random.choice(texts)
        if text.startswith(("store", "call")):
            self.lines.append(f"  {text}")
        else:
            self.value(text)

    def address(self):
        space = self.random.choice(SPACES)
        index = self.random.choice([self.integer(), 1, 16, 17, -20, 2000, 70000])
        element = self.random.choice(DATA_TYPES)
        text = f"getelementptr {element}, {self.pointer(space)}, i32 {index}"
        self.pointers[space].append(self.value(text))

    def convert(self):
        self.pointers[0].append(self.value(f"addrspacecast {self.pointer(1)} to ptr"))
        text = f"call ptr addrspace(1) @same(i32 0, {self.pointer(1)})"
        self.pointers[1].append(self.value(text))

    def compute(self):
        condition = self.value(f"icmp eq i32 {self.integer()}, 3")
        texts = [
            f"xor i32 {self.integer()}, {self.integer()}",
            f"select i1 {condition}, i32 {self.integer()}, i32 %n",
            f"call i32 @outside(i32 {self.integer()})",
            f"call i32 %p0(i32 {self.integer()})",
            'call i32 asm "; @f0(", "=v"()',
        ]
        self.integers.append(self.value(self.random.choice(texts)))

    def call(self):
        self.lines.append(f"  call void @{self.random.choice(self.callees)}({PARAMETERS})")

    def branch(self):
        label = f"b{len(self.lines)}"
        switch = f"switch i32 %n, label %{label} [\n    i32 0, label %{label}\n  ]"
        self.lines += ["  " + self.random.choice([f"br label %{label}", switch]), f"{label}:"]

    def text(self):
        steps = [self.load, self.write, self.address, self.convert, self.compute, self.call]
        for step in self.random.choices([*steps, self.branch], [4, 3, 6, 1, 4, 1, 1], k=14):
            step()
        return "\n".join([*self.lines, "  ret void"])


def random_module(random, functions):
    """Functions call their neighbours, which makes many small cycles; kernels call into them."""
    text = PRELUDE
    for number in range(functions):
        callees = [f"f{(number + step) % functions}" for step in (-2, -1, 0, 1, 2)]
        linkage = random.choice(["", "internal "])
        text += f"define {linkage}void @f{number}({PARAMETERS}) {{\n"
        text += _Function(random, callees).text() + "\n}\n"
        text += f"define amdgpu_kernel void @k{number}({PARAMETERS}) {{\n"
        text += f"  call void @f{number * 7 % functions}({PARAMETERS})\n"
        text += _Function(random, callees).text() + "\n}\n"
    return text
