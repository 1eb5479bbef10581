#include <cstdlib>

#include "runtime/config/diff.h"
#include "runtime/config/writer.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

class PythonConfig : public testing::Test {
 protected:
  PythonConfig() {
    scratch.write("base.py",
                  "root = 'data/'\n"
                  "steps = [dict(type='A')]\n"
                  "model = dict(type='Net', head=dict(n=80, loss=dict(w=1)), path=root + 'x')\n");
  }
  void TearDown() override {
    for (const char* name : {"KEEL_CONFIG_PATH", "KEEL_TEST_VALUE"}) unsetenv(name);
  }

  Node load(const std::string& text, const std::vector<Override>& overrides = {}) const {
    return load_config(scratch.write("a.py", text), overrides);
  }
  /// The value at `path` of a file that inherits base.py.
  std::string inherited(const std::string& text, std::string_view path) const {
    const Node root = load("_base_ = './base.py'\n" + text);
    return root.find(path) ? to_inline_yaml(*root.find(path)) : "absent";
  }
  std::string refused(const std::string& text) const {
    return refusal([&] { load(text); });
  }

  Scratch scratch;
};

TEST_F(PythonConfig, MergesWithItsBases) {
  EXPECT_EQ(inherited("model = dict(head=dict(n=3))", "model.head"), "{n: 3, loss: {w: 1}}");
  EXPECT_EQ(inherited("model = dict(head=dict(_delete_=True, k=1))", "model.head"), "{k: 1}");
  EXPECT_EQ(inherited("root = 'other/'", "model.path"), "data/x");
  EXPECT_EQ(inherited("__private = 1", "__private"), "absent");
  EXPECT_THAT(refused("_base_ = 'base.py'\nroot = dict(a=1)"), mentions("a.py:2", "_delete_=True"));
  EXPECT_THAT(refused("\n_base_ = ['gone.py']"), mentions("a.py:2", "gone.py does not exist"));
  EXPECT_THAT(refused("_base_ = 'a.py'"), mentions("inherits from itself"));
  EXPECT_THAT(refused("_base_ = []\n_base_ = 'base.py'"), mentions("a.py:2", "only once"));
}

TEST_F(PythonConfig, ReadsAndChangesItsBases) {
  EXPECT_EQ(inherited("x = _base_.steps + [_base_['model'].head.n]", "x"), "[{type: A}, 80]");
  EXPECT_EQ(inherited("_base_.model.head.n //= 8", "model.head.n"), "10");
  EXPECT_EQ(inherited("x = _base_.steps\nx.append(1)", "steps"), "[{type: A}, 1]");
  EXPECT_EQ(inherited("del _base_.model", "model"), "absent");
  // A base's dict merges where Python's replaces, and copies what it is given.
  EXPECT_EQ(inherited("_base_.model.update(head=dict(n=1))", "model.head"), "{n: 1, loss: {w: 1}}");
  EXPECT_EQ(inherited("x = dict(a=dict(b=1))\nx.update(a={})", "x"), "{a: {}}");
  EXPECT_EQ(inherited("x = [1]\n_base_.steps = x\nx.append(2)", "steps"), "[1]");
  EXPECT_THAT(refused("_base_ = 'base.py'\nx = _base_.model.haed"), mentions("a.py:2", "'head'?"));
  EXPECT_THAT(refused("_base_ = 'base.py'\nx = _base_.steps\nx *= 2"), mentions("x = x *"));
  EXPECT_THAT(refused("_base_ = 'base.py'\nx = root"), mentions("a.py:2", "write _base_.root"));
}

TEST_F(PythonConfig, FillsInBaseReferencesLast) {
  EXPECT_EQ(inherited("x = [{{ _base_.model.head.n }}]\n_base_.model.head.n = 2", "x"), "[2]");
  EXPECT_THAT(refused("_base_ = 'base.py'\nx = {{_base_.root}} + 'a'"),
              mentions("a.py:2", "Leave out the braces"));
  EXPECT_THAT(refused("x = '{{_base_.root}}/a'"), mentions("a.py:1", "f'{_base_.root}'"));
  EXPECT_THAT(refused("\nx = {{_base_.root}}"), mentions("a.py:2", "no key 'root'"));
}

TEST_F(PythonConfig, SubstitutesItsPathAndTheEnvironment) {
  EXPECT_EQ(inherited("x = '{{fileBasenameNoExtension}}-{{ fileExtname }}'", "x"), "a-.py");
  EXPECT_EQ(inherited("x = ['{{$KEEL_TEST_VALUE:a}}', {{'$KEEL_TEST_VALUE:8'}}]", "x"), "[a, 8]");
  EXPECT_THAT(refused("x = '{{$KEEL_TEST_VALUE:}}'"), mentions("a.py:1", "has no value"));

  const std::string awkward = R"(it's {a} \n ${b})";
  setenv("KEEL_TEST_VALUE", awkward.c_str(), 1);
  const Node root = load_config(
      scratch.write(fs::path(awkward) / "a.py", "x = f'{{fileDirname}}|{{$KEEL_TEST_VALUE:}}'"));
  EXPECT_EQ(Options(root).get<std::string>("x"), (scratch / awkward).string() + "|" + awkward);
}

TEST_F(PythonConfig, HasNoVariablesOfKeelsAndReadsBackFromYaml) {
  const std::vector<std::string> texts{"${root}", "$${a}", "${", "1e3", "None"};
  scratch.write("texts.py", fmt::format("texts = {}", texts));
  const Node root = load("_base_ = 'texts.py'\nx = [_base_.texts[0][1:], 1.0, {1: float('inf')}]");
  EXPECT_EQ(Options(root).get<std::vector<std::string>>("texts"), texts);
  EXPECT_EQ(to_inline_yaml(*root.find("x")), R"(["{root}", 1.0, {"1": .inf}])");
  EXPECT_TRUE(differences(root, load_config(scratch.write("b.yaml", to_yaml(root)))).empty());
}

TEST_F(PythonConfig, InheritsFromYamlAndTheReverse) {
  const Node child = load_config(scratch.write("b.yaml", "_base_: base.py\nx: ${model.head.n}"));
  EXPECT_EQ(to_inline_yaml(*child.find("x")), "80");

  scratch.write("c.yaml", "n: 1\nmodel:\n  a: ${n}\n  b: $${n}");
  EXPECT_EQ(
      to_inline_yaml(load("_base_ = 'c.yaml'\nn = 2\nx = [_base_.model.a, len(_base_.model.b)]")),
      R"({n: 2, model: {a: 2, b: "$${n}"}, x: [2, 4]})");
  EXPECT_THAT(refused("_base_ = 'c.yaml'\nx = _base_.model.a + 1"), mentions("a.py:2", "${n}"));
}

TEST_F(PythonConfig, FindsAToolboxsBasesAlongTheSearchPath) {
  const std::string text = "_base_ = 'mmdet::nets/b.py'";
  EXPECT_THAT(refused(text), mentions("a.py:1", "mmdet::nets/b.py", "KEEL_CONFIG_PATH"));

  scratch.write("packages/mmdet/.mim/configs/nets/b.py", "x = [dict(type='A', y=dict(type='B'))]");
  scratch.write("repository/mmdet/__init__.py", "");
  scratch.write("repository/configs/nets/b.py", "x = 2");
  scratch.write("copy/nets/b.py", "x = 3");
  const auto found_in = [&](std::string_view prefix, const char* folder) {
    const std::string path = fmt::format("/absent::{}{}", prefix, (scratch / folder).string());
    setenv("KEEL_CONFIG_PATH", path.c_str(), 1);
    return to_inline_yaml(load(text));
  };
  EXPECT_EQ(found_in("", "packages"), "{x: [{type: A, y: {type: B}, _scope_: mmdet}]}");
  EXPECT_EQ(found_in("", "repository"), "{x: 2}");
  EXPECT_EQ(found_in("mmdet=", "copy"), "{x: 3}");
  EXPECT_THAT(refusal([&] { found_in("mmseg=", "copy"); }), mentions("is not in"));
}

TEST_F(PythonConfig, KnowsWhereEachValueWasWritten) {
  const Node root = load(
      "_base_ = 'base.py'\n"
      "n = '''a\n"
      "b'''\n"
      "model = dict(\n"
      "    depth=n,\n"
      "    sizes=[1,\n"
      "           2])\n"
      "_base_.model.head.n = 3\n");
  for (const auto& [path, place] : Named<std::string>{{"model.depth", "a.py:5"},
                                                      {"model.sizes.1", "a.py:7"},
                                                      {"model.head.n", "a.py:8"},
                                                      {"model.head.loss.w", "base.py:3"}}) {
    EXPECT_THAT(root.find(path)->origin.text(), testing::EndsWith(place)) << path;
  }
}

TEST_F(PythonConfig, AllowsHelpersButNotANearMissOfASection) {
  EXPECT_EQ(inherited("tta_model = 1\nmodels = [2]\nmodel = dict(a=models)", "model.a"), "[2]");
  EXPECT_THAT(refused("a = 1\nparam_schedular = []"), mentions("a.py:2", "'param_scheduler'?"));
}

TEST_F(PythonConfig, RefusesAnOverrideThatComesTooLateToMatter) {
  EXPECT_THAT(refusal([&] { load("_base_ = 'base.py'", {parse_override("root=other/")}); }),
              mentions("--cfg-options root", "change nothing", "model.path"));
  const Node root = load("_base_ = 'base.py'\nx = _base_.model", {parse_override("model.path=b")});
  EXPECT_EQ(to_inline_yaml(*root.find("model.path")), "b");
}

TEST_F(PythonConfig, ReadsFilesAsEditorsSaveThem) {
  EXPECT_EQ(
      to_inline_yaml(load("\xef\xbb\xbf# caf\xe9\r\n\r\n  \r\nif 1:  \r\n\ta = 'é' \\\r\n'b'")),
      "{a: éb}");
  EXPECT_THAT(refused("\na = 'caf\xe9'"), mentions("a.py:2", "UTF-8"));
  EXPECT_EQ(inherited("x = len('猫👩‍🎨')", "x"), "4");
  EXPECT_THAT(refused("# Nothing.\n"), mentions("a.py", "is empty"));
  EXPECT_THAT(refused("a = [1，2]"), mentions("a.py:1", "'，'", "ASCII"));
}

}  // namespace
}  // namespace keel
