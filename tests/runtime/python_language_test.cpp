#include "runtime/config/python/reader.h"
#include "runtime/config/variables.h"
#include "runtime/config/writer.h"
#include "runtime/core/random.h"
#include "runtime/core/text.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

Node read(const std::string& text) {
  const auto no_bases = [](const Node& /*names*/) { return Node{Node::Map{}}; };
  return expand_variables(PythonReader().read(text, "a.py", {no_bases, {}}).tree).root;
}

std::string variables(const std::string& text) { return to_inline_yaml(read(text)); }

std::string refused(const std::string& text) {
  return refusal([&] { read(text); });
}

// Each pair is an expression and what Python's repr gives for it.
void expect_values(const Named<std::string>& cases) {
  for (const auto& [expression, expected] : cases) {
    const Node root = read("a = '{!r}'.format((" + expression + "))");
    EXPECT_EQ(Options(root).get<std::string>("a"), expected) << expression;
  }
}

TEST(PythonLanguage, ComputesWithNumbers) {
  expect_values({
      {"0x1f, 0o17, 0b11, 1_000, 5e-4, .5, 2., 1e16", "(31, 15, 3, 1000, 0.0005, 0.5, 2.0, 1e+16)"},
      {"1 + 2 * 3 - 4 / 8, -2**2, 2**-1, 2**3**2, 9 - 3 - 2", "(6.5, -4, 0.5, 512, 4)"},
      {"-7 // 2, -7 % 2, 7 % -2, 7.5 // -2, -7.5 % 2", "(-4, 1, -1, -4.0, 0.5)"},
      {"round(2.5), round(2.675, 2), round(1250, -2), int(-1.9)", "(2, 2.67, 1200, -1)"},
      {"sum(range(5)), min(3, 1.5), max([1, 4]), abs(-2), float('1e3')", "(10, 1.5, 4, 2, 1000.0)"},
      {"1 < 2 < 2, 1 == 1.0, [1] == (1,), (1, 2) < (1, 3)", "(False, True, False, True)"},
      {"0 or 'a', 0 and 1 / 0, not 1 in [2], 1 if None is not None else 2", "('a', 0, True, 2)"},
  });
}

TEST(PythonLanguage, ComputesWithText) {
  expect_values({
      {R"('a\x41\101\u00e9\U0001f600' "\d" r'\n' '{}')", R"('aAAé😀\\d\\n{}')"},
      {"'''a\n'b'\\\nc'''", R"("a\n'b'c")"},
      {R"(f'{1 + 1:03d}|{1 / 3:.{2}f}|{"a"!r:>4}|{{}}|{ {"k": 1}["k"] }')",
       "\"002|0.33| 'a'|{}|1\""},
      {"'%s %-3d|%.1e%%' % ([1], 7, 0.5), '{1}{k}'.format(0, 1, k=2)",
       "('[1] 7  |5.0e-01%', '12')"},
      {"'-'.join(' a  b '.split()), 'a,b,c'.split(',', 1)", "('a-b', ['a', 'b,c'])"},
      {"'aXa'.replace('a', 'bb').upper().strip('B'), 'ab'.endswith(('x', 'b'))", "('X', True)"},
      {"len('né'), 'né'[::-1], 'ab' * 2, 'b' in 'abc'", "(2, 'én', 'abab', True)"},
  });
}

TEST(PythonLanguage, ComputesWithContainers) {
  expect_values({
      {"[0, 1, 2, 3][1:-1], (0, 1, 2)[::-2], [5, 6][-1], [1][3:]", "([1, 2], (2, 0), 6, [])"},
      {"[*range(2), *'a'] + [0] * 2, (), (1,)", "([0, 1, 'a', 0, 0], (), (1,))"},
      {"{**dict(a=1, b=2), 'a': 3} | dict([('c', 4)], d=5)", "{'a': 3, 'b': 2, 'c': 4, 'd': 5}"},
      {"[(i, c) for i in range(3) if i != 1 for c in 'a' * i]", "[(2, 'a'), (2, 'a')]"},
      {"{k: i for i, (k, _) in enumerate(zip('ab', range(9)), 1)}", "{'a': 1, 'b': 2}"},
      {"tuple(-x for x in sorted([1, 3, 2], reverse=True))", "(-3, -2, -1)"},
  });
}

TEST(PythonLanguage, RunsStatements) {
  EXPECT_EQ(variables("a, (b, *c) = 1, [2, 3, 4]; d: int = a"), "{a: 1, b: 2, c: [3, 4], d: 1}");
  EXPECT_EQ(variables("a = b = [1]\nb += (2,)\nc = d = (1,)\nd += (2,)"),
            "{a: [1, 2], b: [1, 2], c: [1], d: [1, 2]}");
  EXPECT_EQ(variables("a = [0, 1, 2, 3]\na[1:3] = [9]\na.insert(-1, 8)\ndel a[::3]\nb = a.pop(0)"),
            "{a: [8], b: 9}");
  EXPECT_EQ(variables("a = dict(x=1, y=2)\nb = a.copy()\na['z'] = a.pop('x')\ndel b['y']"),
            "{a: {y: 2, z: 1}, b: {x: 1}}");
  EXPECT_EQ(variables("a = [x for x in [1]]\nb = 1\ndel b"), "{a: [1]}");
  EXPECT_EQ(variables("a = []\n"
                      "for i in range(9):\n"
                      "    if i == 0:\n"
                      "        continue\n"
                      "    elif i > 2: break\n"
                      "    else:\n"
                      "        a.append(i)\n"
                      "if __name__ == '__main__':\n"
                      "    main()\n"),
            "{a: [1, 2], i: 3}");
}

TEST(PythonLanguage, RefusesCodeWithAWayRound) {
  for (const std::string code :
       {"import os; a = os.getcwd()", "from copy import deepcopy; deepcopy(1)",
        "with open(1): pass", "def f(): pass", "class A: pass", "a = lambda: 1", "while True: pass",
        "a = open('x')", "a = __import__('os')", "a = eval('1')", "a = ''.__class__()",
        "a = f'{exec(1)}'"}) {
    EXPECT_THAT(refused("\n" + code), mentions("a.py:2", "not supported", "Config.fromfile"))
        << code;
  }
}

TEST(PythonLanguage, NamesTheLineAndCauseOfAMistake) {
  const Named<std::string> cases{
      {"a = dict(\nb=1\nc=2)", "3: not valid Python: expected ',' or ')', and found 'c'"},
      {"\na = [dict(b=1),\nc = 2", "2: the '[' here is never closed"},
      {"a = (\n1]", "2: this ']' does not match the '(' on line 1"},
      {"a = 'b\nc'", "1: the string that starts here has no closing quote"},
      {"a = 1\n b = 2", "2: not valid Python: this line is indented"},
      {"a: 1", "1: this sets nothing"},
      {"a = dict(b=1,\nb=2)", "2: duplicate key 'b'\nIt is first set at a.py:1"},
      {"a = {'b': 1,\n'b': 2}", "2: duplicate key 'b'"},
      {"a = [1,\ntrue]", "2: the name 'true' has no value here\nDid you mean True?"},
      {"a = dict(b=1)\na.b = 2", "2: only a dict from a base has its keys as attributes"},
      {"a = [1,\n'b' + 2]", "2: `+` does not apply to the text 'b' and the number 2"},
      {"a = (1,)\na[0] = 2", "2: expected a list to change here, not a tuple"},
      {"a = [1][1]", "1: the index 1 is outside"},
      {"a, b = 1, 2, 3", "1: 3 values cannot be unpacked into 2"},
      {"a = 1 // 0", "1: division by zero"},
      {"a = 2**63", "1: 2 ** 63 does not fit"},
      {"a = 010", "1: '010' is not a valid number"},
      {"a = {1, 2}", "1: a config cannot hold a set"},
      {"\na = float('nan')", "2: a config cannot hold NaN"},
      {R"(a = 'C:\Users\me')", "1: an escape in this string stands for no character"},
      {"assert 1 > 2, 'too few'", "1: this assertion fails: too few"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(refused(text), mentions("a.py:" + message));
}

std::string repeated(std::string_view text, int times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

TEST(PythonLanguage, RefusesWhatPassesItsLimits) {
  for (const char* text :
       {"a = [0] * 10**12", "a = 'x' * 10**12", "a = range(10**18)",
        "a = 'x'\nfor i in range(99): a += a", "a = [1]\nfor i in a: a.append(i)",
        "a = [1]\nfor i in range(50): a = [a, a]", "a = {i: 0 for i in range(10**5)}"}) {
    EXPECT_THAT(refused(text), testing::ContainsRegex("^a.py:[12]: .*(limit|at most)")) << text;
  }
  for (const std::string& text :
       {"a = " + repeated("[", 9999) + repeated("]", 9999), "a = " + repeated("-", 9999) + "1",
        "a = 1" + repeated("+1", 9999), "if 0: pass" + repeated("\nelif 0: pass", 9999),
        "a = [1" + repeated(" for x in 'a'", 9999) + "]", std::string("a = []\na.append(a)"),
        std::string("a = []\nfor i in range(99): a = [a]")}) {
    EXPECT_THAT(refused(text), mentions("a.py:", "levels deep")) << text.substr(0, 40);
  }
  EXPECT_THAT(refused("a = [" + repeated("1,", 300'000) + "]"), mentions("a.py:1", "tokens"));
  EXPECT_THAT(refused("a = f'{1:9999999999}'"), mentions("a.py:1", "not supported"));
}

TEST(PythonProperty, DivisionAndSlicesKeepTheirIdentities) {
  Random random(RandomKey(1));
  const auto number = [&] { return static_cast<int>(random.below(25)) - 12; };
  for (int trial = 0; trial < 500; ++trial) {
    const std::string text = fmt::format(
        "a, b, s = {}, {} or 1, list(range({}))\n"
        "assert a // b * b + a % b == a and 0 <= a % b / b < 1\n"
        "assert a / 4 // b == a // (4 * b) and a / 4 % b == a % (4 * b) / 4\n"
        "assert s[:a] + s[a:] == s and s[::-1] == list(reversed(s))\n"
        "t = s.copy()\n"
        "del t[a::b]\n"
        "assert sorted(t + s[a::b]) == s\n",
        number(), number(), number());
    ASSERT_NO_THROW(read(text)) << text;
  }
}

TEST(PythonProperty, DamagedTextIsRefusedByLineOrReadsBackFromYaml) {
  const std::string sample =
      "_base_ = ['b.py']\nn = 3\n"
      "model = dict(a=[1, {'b': f'{n:02d}${{x}}'}], c=(n // 2, 'é\\t'[::-1]), **{'d': None})\n"
      "for i, k in enumerate(model):\n  if i: model['a'] += [k * i for _ in 'ab']\n";
  const auto pieces = split("( ) [ ] { } ' \" \\ , : = * - . 0 n f \n {{ }} ${ # if for in é", ' ');
  Random random(RandomKey(2));
  int refusals = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text = sample;
    text.replace(random.below(std::ssize(text)), random.below(3),
                 pieces[random.below(std::ssize(pieces))]);
    std::string yaml;
    try {
      yaml = to_yaml(read(text));
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex("^a.py:[1-7]: ")) << text;
      ++refusals;
      continue;
    }
    ASSERT_EQ(to_yaml(parse_resolved_config(yaml, "a.yaml")), yaml) << text;
  }
  EXPECT_THAT(refusals, testing::AllOf(testing::Gt(2500), testing::Lt(4800)));
}

}  // namespace
}  // namespace keel
