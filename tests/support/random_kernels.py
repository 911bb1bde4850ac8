"""Random kernels of integer arithmetic, branches and loops, in C that a GPU or a CPU can run.

Each access has a buffer to itself, so an address tells which one made it.
"""

from random import Random

SITES = 10
ARGUMENTS = 3
_MASK = 0xFFFFF
_GPU = """
#define KERNEL extern "C" __attribute__((global)) void
#define TOUCH(site, index) (site % 2 ? void(p##site[index] = 1) : void(sum += p##site[index]))
#define ITEM(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()
#define END if (sum == 12345) __builtin_amdgcn_s_sleep(1);
"""
_CPU = """
#include <stdio.h>
#include <stdlib.h>
#define KERNEL static void
#define TOUCH(site, index) printf("%d %d %u\\n", item, site, 4 * (unsigned)(index))
#define ITEM(axis) item_##axis
#define GROUP(axis) group_##axis
#define END
static unsigned item, item_x, item_y, group_x, group_y;
"""
_MAIN = """
int main(int, char **words) {{
  unsigned width = atoi(words[1]), items = atoi(words[2]);
  group_x = atoi(words[3]), group_y = atoi(words[4]);
  for (item = 0; item < items; item++) {{
    item_x = item % width, item_y = item / width;
    k({pointers}, atoi(words[5]), atoi(words[6]), atoi(words[7]));
  }}
}}
"""


class RandomKernel:
    def __init__(self, seed, most_trips):
        self._random = random = Random(seed)
        self._most_trips = most_trips
        self._next_site = 0
        self.uniform_sites = set()  # that all lanes reach together
        self.workgroup = random.choice([(64, 1, 1), (16, 8, 1), (24, 3, 1), (128, 1, 1)])
        self.arguments = [random.randint(2, most_trips) for _ in range(ARGUMENTS)]
        uniform = ["gx", "gy", *(f"a{n}" for n in range(ARGUMENTS))]
        body = ""
        while self._next_site < SITES:
            body += self._statement(uniform, [*uniform, "x", "y"], 0, is_uniform=True)
        pointers = ", ".join(f"volatile int *p{site}" for site in range(SITES))
        self._text = (
            f"KERNEL k({pointers}, unsigned a0, unsigned a1, unsigned a2) {{\n"
            "unsigned x = ITEM(x), y = ITEM(y), gx = GROUP(x), gy = GROUP(y); int sum = 0;\n"
            f"{body}END\n}}\n"
        )

    def for_gpu(self):
        return _GPU + self._text

    def for_cpu(self):
        return _CPU + self._text + _MAIN.format(pointers=", ".join(["0"] * SITES))

    def _statement(self, uniform, names, depth, is_uniform):
        random = self._random
        choice = random.random() if depth < 2 else 0
        if self._next_site == SITES:
            return ""
        if choice < 0.4:
            site, self._next_site = self._next_site, self._next_site + 1
            self.uniform_sites |= {site} if is_uniform else set()
            return f"TOUCH({site}, {self._value(names, 3)} & {_MASK});\n"
        stays_uniform = random.random() < 0.5
        own = uniform if stays_uniform else names
        if choice < 0.65:
            # A condition on a counter would change from trip to trip, which long loops skip over.
            own = [n for n in own if self._most_trips < 8 or not n.startswith("i")]
            head = f"if ({self._value(own, 1)} % 7 < {self._value(own, 1)} % 9)"
        else:
            counter, end = f"i{depth}", f"a{random.randrange(ARGUMENTS)}"
            end = end if depth == 0 else f"{end} % 5 + 1"
            start = "0" if stays_uniform else "x % 4"
            step = f"{counter} += {random.randint(1, 3)}"
            head = f"for (unsigned {counter} = {start}; {counter} < {end}; {step})"
            uniform, names = uniform + [counter] * stays_uniform, [*names, counter, counter]
        inner = [
            self._statement(uniform, names, depth + 1, is_uniform and stays_uniform)
            for _ in range(random.randint(1, 2))
        ]
        return f"{head} {{\n{''.join(inner)}}}\n"

    def _value(self, names, depth):
        random = self._random
        if depth == 0:
            return random.choice([*names, f"{random.randint(1, 300)}u"])
        a, b = self._value(names, depth - 1), self._value(names, depth - 1)
        count = random.randint(1, 9)
        return random.choice(
            [
                *(f"({a} {operator} {b})" for operator in "++--**&|^"),
                f"({a} << {count})",
                f"({a} >> {count})",
                f"((unsigned)((int){a} >> {count}))",
                f"({a} / {count + 2}u)",
                f"({a} % {count + 2}u)",
                f"({a} / ({b} % 1000 + 1))",
                f"({a} < {b} ? {a} : {b})",
                f"((int){a} > (int){b} ? {a} : {count}u)",
                f"((unsigned)((unsigned long long){a} * {b} >> {3 * count}))",
                f"((unsigned)(unsigned short)({a} + {b}))",
                f"((unsigned)(signed char){a})",
                f"((unsigned)__builtin_popcount({a}))",
            ]
        )
