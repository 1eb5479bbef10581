#include <cstdlib>

#include "runtime/config/lookup.h"
#include "runtime/config/writer.h"
#include "runtime/core/random.h"
#include "runtime/core/text.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

class LazyConfig : public testing::Test {
 protected:
  static constexpr const char* kChild = "with read_base():\n  from .base import *\n";

  LazyConfig() {
    scratch.write("base.py",
                  "from mmdet.models import RetinaNet\n"
                  "root, size = 'data/', (3, 2)\n"
                  "steps = [dict(type='A')]\n"
                  "model = dict(type=RetinaNet, head=dict(n=80, loss=dict(w=1)), path=root + 'x',\n"
                  "             steps=steps, size=size)\n");
  }
  void TearDown() override { unsetenv("KEEL_CONFIG_PATH"); }

  Node load(const std::string& text) const { return load_config(scratch.write("a.py", text)); }
  std::string value(const std::string& text, std::string_view path) const {
    const Node root = load(text);
    return root.find(path) ? to_inline_yaml(*root.find(path)) : "absent";
  }
  /// The value at `path` of a file that imports all of base.py.
  std::string inherited(const std::string& text, std::string_view path) const {
    return value(kChild + text, path);
  }
  std::string refused(const std::string& text) const {
    return refusal([&] { load_config_file(scratch.write("a.py", text)).settings(); });
  }

  Scratch scratch;
};

TEST_F(LazyConfig, ImportsOnlyNames) {
  for (const char* text :
       {"from torch.optim import SGD\nx = dict(type=SGD)",
        "import torch\nx = dict(type=torch.optim.SGD)",
        "import os, torch.optim\nx = dict(type=torch.optim.sgd.SGD)",
        "import torch.optim as o; x = dict(type=o.SGD)",
        "from torch import optim\nx = dict(type=optim.SGD)",
        "from torch.optim import (Adam,\n  SGD as Adam,)\nx = dict(type=Adam)"}) {
    EXPECT_EQ(to_inline_yaml(load(text)), "{x: {type: SGD}}") << text;
  }
  EXPECT_EQ(value("from mmcv.ops import nms\nnms = dict(type=nms)", "nms"), "{type: nms}");
}

TEST_F(LazyConfig, GivesUpstreamsClassesTheirRegisteredNames) {
  const Named<std::string> names{{"mmdet.models.backbones.resnet.ResNet", "mmdet.ResNet"},
                                 {"mmpretrain.models.ResNet", "mmpretrain.ResNet"},
                                 {"mmdet3d.models.ResNet", "mmdet.ResNet"},
                                 {"mmcv.cnn.ResNet", "mmcv.ResNet"},
                                 {"mmengine.runner.loops.ValLoop", "ValLoop"},
                                 {"mmengine.model.PretrainedInit", "Pretrained"},
                                 {"torch.nn.modules.batchnorm.BatchNorm2d", "BN"},
                                 {"torch.nn.SyncBatchNorm", "SyncBN"}};
  for (const auto& [path, name] : names) {
    EXPECT_EQ(value("import mmdet, mmdet3d, mmpretrain, mmcv, mmengine, torch\nx = dict(type=" +
                        path + ")",
                    "x.type"),
              name);
    // As MMEngine dumps it.
    EXPECT_EQ(value("x = [dict(type='" + path + "')]", "x.0.type"), name);
  }
  EXPECT_EQ(value("import torch, mmdet\nx = dict(dtype=torch.float16, resize_type=mmdet.a.Resize,\n"
                  "  ema_type=mmdet.a.EMA, name='mmdet.a.B')",
                  "x"),
            "{dtype: float16, resize_type: Resize, ema_type: mmdet.EMA, name: mmdet.a.B}");
}

TEST_F(LazyConfig, LeavesOtherClassesTheirFullNames) {
  for (const std::string path :
       {"mine.models.ResNet", "mine.mmdet.models.ResNet", "mmdet_custom.models.ResNet",
        "mmyolo.models.FPN", "torch.optim.lr_scheduler.StepLR", "torch.nn.CrossEntropyLoss",
        "torch.nn.quantized.BatchNorm2d", "torchvision.transforms.Resize"}) {
    EXPECT_EQ(value("x = dict(type='" + path + "')", "x.type"), path);
  }
}

struct ImportedStep {
  static constexpr std::string_view kKind = "step";
  using Context = NoContext;
};

TEST(LazyNames, FindNoNamesakeInAnotherPackage) {
  Registry registry;
  for (const char* name : {"mmdet.Load", "Resize"}) registry.add<ImportedStep>(name, {});
  const auto found = [&](std::string_view type) {
    const Registry::Entry* entry = look_up(registry, "step", type, "mmdet").entry;
    return entry ? entry->qualified_name() : "nothing";
  };
  EXPECT_EQ(found("mmdet.Load"), "mmdet.Load");
  EXPECT_EQ(found("mmcv.Resize"), "Resize");
  for (const char* type : {"mmcv.Load", "mine.Load", "mine.steps.Resize"}) {
    EXPECT_EQ(found(type), "nothing") << type;
  }
}

TEST_F(LazyConfig, ComputesNothingWithAnImport) {
  const Named<std::string> cases{
      {"x = osp.join('a')", "calling os.path.join() is not supported"},
      {"x = max(1, 2)", "calling numpy.max() is not supported"},
      {"x = osp.sep + 'a'", "os.path.sep is only a name"},
      {"x = f'{ROOT}/a'", "paths.ROOT is only a name"},
      {"x = ROOT['a']", "paths.ROOT is only a name"},
      {"x = ROOT == 'a'", "paths.ROOT is only a name"},
      {"x = ROOT is None", "paths.ROOT is only a name"},
      {"x = 1 if ROOT else 2", "paths.ROOT is only a name"},
      {"osp.sep = 'a'", "os.path is only a name"},
      {"work_dir = ROOT", "it can be a `type`, but not this value"},
      {"from paths import load_from", "it can be a `type`, but not this value"},
      {"model = dict(paths=[ROOT])", "it can be a `type`, but not this value"}};
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(
        refused("import os.path as osp\nfrom numpy import max\nfrom paths import ROOT\n" + line),
        mentions("a.py:4", message));
  }
}

TEST_F(LazyConfig, ReplacesByAssignmentAndMergesByMethod) {
  EXPECT_EQ(inherited("model = dict(head=dict(n=3))", "model"), "{head: {n: 3}}");
  EXPECT_EQ(inherited("model.head.n //= 8", "model.head"), "{n: 10, loss: {w: 1}}");
  EXPECT_EQ(inherited("model.update(head=dict(n=3))", "model.head"), "{n: 3, loss: {w: 1}}");
  EXPECT_EQ(inherited("model.merge(dict(head=dict(n=3)))", "model.head"), "{n: 3, loss: {w: 1}}");
  EXPECT_EQ(inherited("model.merge(dict(head=dict(_delete_=True, k=1)))", "model.head"), "{k: 1}");
  EXPECT_EQ(inherited("model.merge(dict(_delete_=True, k=1))", "model"), "{k: 1}");
  EXPECT_EQ(inherited("model.merge(dict(path=dict(k=1)))", "model.path"), "{k: 1}");
  EXPECT_EQ(inherited("del model", "model"), "absent");
  EXPECT_THAT(refused(kChild + std::string("model.update(head=dict(_delete_=True))")),
              mentions("a.py:3", "merge()"));
  EXPECT_THAT(refused("import a\nx = dict()\nx.merge({})"), mentions("a.py:3", "update()"));
}

TEST_F(LazyConfig, GetsCopiesOfABasesValuesAndItsImports) {
  EXPECT_EQ(inherited("steps.append(1)", "model.steps"), "[{type: A}]");
  EXPECT_EQ(inherited("x = model.head\nx.n = 1", "model.head.n"), "1");
  EXPECT_EQ(inherited("x = model.head\nmodel.merge({})\nx.n = 1", "model.head.n"), "80");
  EXPECT_EQ(inherited("x = model.size\nx += (1,)", "model.size"), "[3, 2]");
  EXPECT_EQ(inherited("x = dict(type=RetinaNet)", "x.type"), "mmdet.RetinaNet");
  EXPECT_EQ(inherited("", "RetinaNet"), "absent");
}

TEST_F(LazyConfig, TakesItsBasesFirstAndInOrder) {
  scratch.write("nets/second.py", "with read_base(): from ..base import size\nroot = 'b'");
  EXPECT_EQ(inherited("  from .nets.second import *", "root"), "b");
  EXPECT_EQ(value("root = 'own'\n" + std::string(kChild), "root"), "own");
  EXPECT_EQ(to_inline_yaml(load("with read_base():\n  from .nets.second import size as s, root")),
            "{s: [3, 2], root: b}");
}

TEST_F(LazyConfig, FindsAPackagesBasesAlongTheSearchPath) {
  const std::string text = "with read_base():\n  from mmdet.configs._base_.b import *";
  EXPECT_THAT(refused(text), mentions("a.py:2", "mmdet.configs._base_.b", "KEEL_CONFIG_PATH"));

  scratch.write("clone/mmdet/configs/_base_/b.py", "model = dict(type='A')\nlr = 1");
  scratch.write("clone/mine/runs/b.py", "x = 2");
  scratch.write("copy/_base_/b.py", "x = 3");
  setenv("KEEL_CONFIG_PATH", (scratch / "clone").c_str(), 1);
  EXPECT_EQ(to_inline_yaml(load_config_file(scratch.write("a.py", text)).settings()),
            "{model: {type: A}}");
  EXPECT_EQ(value("with read_base():\n  from mine.runs.b import x", "x"), "2");
  setenv("KEEL_CONFIG_PATH", ("mmdet=" + (scratch / "copy").string()).c_str(), 1);
  EXPECT_EQ(value(text, "x"), "3");
}

TEST_F(LazyConfig, IsABaseForTheOtherFormats) {
  scratch.write("lazy.py", kChild);
  EXPECT_EQ(value("_base_ = 'lazy.py'\nimport torch\nmodel = dict(head=dict(type=torch.nn.GELU))",
                  "model.head"),
            "{n: 80, loss: {w: 1}, type: GELU}");
  const Node child = load_config(scratch.write("b.yaml", "_base_: lazy.py\nx: ${model.head.n}"));
  EXPECT_EQ(to_inline_yaml(*child.find("x")), "80");
}

TEST_F(LazyConfig, KnowsWhereEachValueWasWritten) {
  const Node root = load(kChild + std::string("model.merge(dict(\n  head=dict(\n    n=3)))"));
  EXPECT_THAT(root.find("model.head.n")->origin.text(), testing::EndsWith("a.py:5"));
  EXPECT_THAT(root.find("model.type")->origin.text(), testing::EndsWith("base.py:4"));
  EXPECT_THAT(refused(kChild + std::string("root = 'other/'")),
              mentions("a.py:3", "change nothing", "model.path"));
}

TEST_F(LazyConfig, NamesTheLineAndCauseOfAMistake) {
  scratch.write("older.py", "\n_base_ = 'base.py'");
  const std::string with = "with read_base():\n  ";
  const Named<std::string> cases{
      {with + "from .gone import *", "a.py:2: the base"},
      {with + "from .base import modle",
       "a.py:2: there is no key 'modle' here\nDid you mean 'model'?"},
      {with + "from base import *", "a.py:2: base is a package"},
      {with + "from . import base", "a.py:2: this imports from a folder"},
      {with + "import base", "a.py:2: only `from"},
      {with + "from .older import *", "older.py:2: a file that uses"},
      {kChild + std::string(kChild), "a.py:3: `with read_base():` may stand only once"},
      {kChild + std::string("_base_ = []"), "a.py:3: a file that uses"},
      {kChild + std::string("x = _base_.root"), "go by their own names"},
      {kChild + std::string("x = '{{fileDirname}}'"), "a.py:3: MMEngine fills in no {{...}}"},
      {with + "from a.b import c\nfrom a.b import d", "a.py:3: only a base"},
      {"if '_base_':\n  from .base import *", "a.py:2: only a base"},
      {"from mmdet.models import *", "a.py:1: only a base"},
      {"from a import b,", "a.py:1: not valid Python: expected a name"},
      {"from " + std::string(300, '.') + "a import b", "a.py:1: a module's name may have at most"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(refused(text), mentions(message));
}

TEST_F(LazyConfig, KeepsTheLimitsAcrossItsBases) {
  const auto importing = [](const std::string& name) {
    return fmt::format("with read_base():\n  from .{} import *\n", name);
  };
  scratch.write("ring.py", importing("a"));
  EXPECT_THAT(refused(importing("ring")), mentions("ring.py:2", "inherits from itself"));

  // Each level reads the next twice.
  for (int level = 0; level < 20; ++level) {
    for (const char* side : {"l", "r"}) {
      scratch.write(fmt::format("{}{}.py", side, level),
                    level == 0 ? "x = 1"
                               : importing(fmt::format("l{}", level - 1)) +
                                     fmt::format("  from .r{} import *", level - 1));
    }
  }
  EXPECT_THAT(refused(importing("l19")), mentions("more than 256 base files"));

  scratch.write("l0.py", "x = [0] * 50_000");
  EXPECT_THAT(refused(importing("l7")), mentions("passes the limit"));
  EXPECT_THAT(refused(kChild + std::string("x = {}\nx['x'] = x\nmodel.merge(x)")),
              mentions("a.py:5", "contains itself"));
}

std::string random_dict(Random& random, int depth, bool may_delete) {
  std::string text = may_delete && random.chance(0.2) ? "dict(_delete_=True, " : "dict(";
  for (const char key : {'a', 'b', 'c'}) {
    if (random.chance(0.4)) continue;
    // A key holds a dict in every file or in none, since the older style refuses a mixture.
    text += fmt::format("{}={}, ", key,
                        depth > 0 && key != 'c' ? random_dict(random, depth - 1, may_delete)
                                                : std::to_string(random.below(9)));
  }
  return text + ")";
}

TEST_F(LazyConfig, MergesAtRandomAsTheOlderStyleDoes) {
  Random random(RandomKey(3));
  for (int trial = 0; trial < 200; ++trial) {
    const bool deletes = trial % 2 == 0;
    scratch.write("base.py", "model = " + random_dict(random, 3, false));
    const std::string change = random_dict(random, 3, deletes);
    ASSERT_EQ(inherited(fmt::format("model.{}({})", deletes ? "merge" : "update", change), "model"),
              value("_base_ = 'base.py'\nmodel = " + change, "model"))
        << change;
  }
}

TEST_F(LazyConfig, RefusesDamagedTextByLineOrReadsItBackFromYaml) {
  const std::string sample =
      "import torch.nn as nn, os\nfrom mmdet.models import (FPN, ResNet as R)\n"
      "with read_base():\n  from .base import *\n  from .base import size as s\n"
      "model.merge(dict(head=dict(_delete_=True, type=R), norm=dict(type=nn.GroupNorm, n=s)))\n";
  const auto pieces = split("( ) , . .. * : ; = \n \t as from import with nn R model _base_", ' ');
  Random random(RandomKey(4));
  int refusals = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    std::string text = sample;
    text.replace(random.below(std::ssize(text)), random.below(3),
                 pieces[random.below(std::ssize(pieces))]);
    std::string yaml;
    try {
      yaml = to_yaml(load(text));
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex("/a.py:[1-7]: ")) << text;
      ++refusals;
      continue;
    }
    ASSERT_EQ(to_yaml(load_config(scratch.write("b.yaml", yaml))), yaml) << text;
  }
  EXPECT_THAT(refusals, testing::AllOf(testing::Gt(750), testing::Lt(1450)));
}

}  // namespace
}  // namespace keel
