#include "runtime/weights/hub.h"

#include <atomic>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>

#include <sys/socket.h>

#include "runtime/checkpoint/safetensors.h"
#include "runtime/core/text.h"
#include "runtime/dist/network.h"
#include "runtime/weights/download.h"
#include "runtime/weights/weights_file.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

// Sets an environment variable for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    ::setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// An HTTP server on loopback, which answers each target with the bytes given for it. An empty
// answer keeps the client waiting.
class Server {
 public:
  explicit Server(Named<std::string> answers) : answers_(std::move(answers)) {
    ::listen(socket_.number(), 16);
    thread_ = std::jthread([this] { serve(); });
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { ::shutdown(socket_.number(), SHUT_RDWR); }

  std::string url(std::string_view target = "") const {
    return fmt::format("http://{}:{}{}", kLoopback, port_of(socket_), target);
  }
  int requests() const { return requests_; }
  std::string last_request() {
    const std::scoped_lock lock(mutex_);
    return last_request_;
  }
  void set_answer(std::string_view target, const std::string& answer) {
    const std::scoped_lock lock(mutex_);
    answers_[target] = answer;
  }

 private:
  void serve() {
    for (;;) {
      const Descriptor client(::accept(socket_.number(), nullptr, nullptr));
      if (!client.is_open()) return;
      std::string request;
      char byte = 0;
      while (!request.ends_with("\r\n\r\n") && ::recv(client.number(), &byte, 1, 0) == 1) {
        request += byte;
      }
      ++requests_;
      const std::scoped_lock lock(mutex_);
      const std::string* known = answers_.find(split(request, ' ').at(1));
      last_request_ = request;
      const std::string answer = known ? *known : "HTTP/1.0 404 Not Found\r\n\r\n";
      if (answer.empty()) ::recv(client.number(), &byte, 1, 0);
      ::send(client.number(), answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  std::mutex mutex_;
  Named<std::string> answers_;
  std::string last_request_;
  Descriptor socket_ = bind_socket({});
  std::atomic<int> requests_ = 0;
  std::jthread thread_;
};

std::string ok(const std::string& body, int version = 1) {
  return fmt::format("HTTP/1.0 200 OK\r\nETag: \"{}\"\r\nContent-Length: {}\r\n\r\n{}", version,
                     body.size(), body);
}

class Hub : public testing::Test {
 protected:
  std::string refusal_of(const std::string& location) {
    return refusal([&] { read_weights(location, log); });
  }

  Scratch scratch;
  Log log;
  fs::path cache = scratch / "hub/checkpoints";
  std::string file = pth_bytes({{{"weight", at::ones({2})}}});
  Variable home{"TORCH_HOME", scratch.path()};
  // Should a name miss the cache, its request goes no further than this.
  Server dead_end{{}};
  Variable secure_proxy{"https_proxy", dead_end.url()};
  Variable direct{"no_proxy", kLoopback};
};

TEST_F(Hub, NamesMeanWhatTheyDoInMMEngine) {
  EXPECT_EQ(url_of("torchvision://resnet50"),
            "https://download.pytorch.org/models/resnet50-0676ba61.pth");
  EXPECT_THAT(url_of("torchvision://resnet50.default"), mentions("/resnet50-11ad3fa6.pth"));
  EXPECT_EQ(url_of("torchvision://ResNet50_Weights.IMAGENET1K_V2"),
            url_of("torchvision://resnet50.default"));
  EXPECT_THAT(url_of("open-mmlab://detectron2/resnet50_caffe"),
              mentions("/third_party/resnet50_msra-5891d200.pth"));
  EXPECT_THAT(refusal([] { url_of("torchvision://resnte50"); }), mentions("mean 'resnet50'"));
  EXPECT_THAT(refusal([] { url_of("s3://bucket/w.pth"); }),
              mentions("cannot fetch this from s3://"));
}

class HuggingFace : public Hub {
 protected:
  // Makes `body` the file of the hub's main branch, whose commit is that digit forty times.
  void publish(char digit, const std::string& body, const std::string& name = "model.safetensors") {
    const std::string commit(40, digit);
    const std::string answer = fmt::format(
        "HTTP/1.0 200 OK\r\nX-Repo-Commit: {0}\r\nETag: \"{0}\"\r\nContent-Length: {1}\r\n\r\n{2}",
        commit, body.size(), body);
    for (const std::string& revision : {std::string("main"), commit})
      hub.set_answer(fmt::format("/a/b/resolve/{}/{}", revision, name), answer);
  }

  static std::string file_of(float value) {
    return pth_bytes({{{"weight", at::full({1}, value)}}});
  }
  float read(const std::string& location = "hf://a/b") {
    return read_weights(location, log).tensors.at("weight").item<float>();
  }

  Server hub{{}};
  fs::path folder = scratch / "hf/hub/models--a--b";
  Variable endpoint{"HF_ENDPOINT", hub.url()};
  Variable hub_home{"HF_HOME", scratch / "hf"};
  std::array<Variable, 6> unset{{{"HF_HUB_CACHE", ""},
                                 {"HUGGINGFACE_HUB_CACHE", ""},
                                 {"HF_HUB_OFFLINE", ""},
                                 {"TRANSFORMERS_OFFLINE", ""},
                                 {"HF_TOKEN", ""},
                                 {"HF_TOKEN_PATH", ""}}};
};

TEST_F(HuggingFace, AModelIsKeptAsItsOwnLibrariesKeepIt) {
  const std::string commit(40, '1');
  publish('1', file_of(1));
  EXPECT_EQ(read(), 1);
  EXPECT_EQ(contents_of(folder / "refs/main"), commit);
  EXPECT_EQ(fs::read_symlink(folder / "snapshots" / commit / "model.safetensors"),
            "../../blobs/" + commit);
  EXPECT_EQ(read(), 1);
  EXPECT_THAT(hub.last_request(), testing::StartsWith("HEAD "));

  publish('2', file_of(2));
  EXPECT_EQ(read(), 2);
  const int requests = hub.requests();
  EXPECT_EQ(read("hf://a/b@" + commit), 1);
  const Variable offline("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(read(), 2);
  EXPECT_THAT(refusal_of("hf://a/c"), mentions("model.safetensors of a/c", "HF_HUB_OFFLINE"));
  EXPECT_EQ(hub.requests(), requests);
}

TEST_F(HuggingFace, TheCachedCopyServesWhileTheHubIsDown) {
  publish('1', file_of(1), "pytorch_model.bin");
  EXPECT_EQ(read(), 1);
  const Variable down("HF_ENDPOINT", dead_end.url());
  EXPECT_EQ(read(), 1);
}

TEST_F(HuggingFace, TheTokenIsSentAndNeverShown) {
  scratch.write("hf/token", "hf_secret\r\n");
  EXPECT_THAT(refusal_of("hf://a/b"),
              testing::AllOf(mentions("HF_TOKEN"), testing::Not(mentions("hf_secret"))));
  EXPECT_THAT(hub.last_request(), mentions("Authorization: Bearer hf_secret\r\n"));
}

TEST_F(HuggingFace, WhatIsNoModelIsNotKept) {
  publish('1', "<html>Sign in</html>");
  EXPECT_THAT(refusal_of("hf://a/b"), mentions("what arrived"));
  EXPECT_FALSE(fs::exists(folder / "refs/main"));
  hub.set_answer("/a/b/resolve/main/model.safetensors", ok(file));
  EXPECT_THAT(refusal_of("hf://a/b"), mentions("Check HF_ENDPOINT"));
  for (const char* location : {"hf://b", "hf://a/../b", "hf://a/b@../c"})
    EXPECT_THAT(refusal_of(location), mentions("hf://OWNER/NAME"));
}

TEST_F(Hub, ADetrOfTransformersGetsTheToolboxsNamesAndItsClasses) {
  TensorMap own{{"model.input_projection.weight", at::ones(1)},
                {"class_labels_classifier.weight", at::ones(4)}};
  for (const char part : {'q', 'k', 'v'}) {
    own[fmt::format("model.decoder.layers.0.encoder_attn.{}_proj.weight", part)] =
        at::full({1}, part, at::kLong);
  }
  std::string bytes;
  write_safetensors(own, [&](std::string_view more) { bytes += more; });
  scratch.write("detr/model.safetensors", bytes);
  scratch.write("detr/config.json", R"({"id2label": {"1": "cat", "0": "N/A", "2": "N/A"}})");

  const Weights weights = read_weights(scratch / "detr", log);
  EXPECT_THAT(weights.class_names, testing::ElementsAre("N/A 0", "cat", "N/A 2"));
  EXPECT_THAT(weights.tensors, testing::SizeIs(3));
  EXPECT_TRUE(weights.tensors.contains("bbox_head.fc_cls.weight"));
  EXPECT_TRUE(weights.tensors.at("decoder.layers.0.cross_attn.attn.in_proj_weight")
                  .equal(at::tensor({113L, 107L, 118L})));
}

TEST_F(Hub, TheCacheIsWhereTorchKeepsIt) {
  EXPECT_EQ(cache_path_of(url_of("torchvision://resnet18")), cache / "resnet18-f37072fd.pth");
  const fs::path path = cache_path_of("http://host/a/w-0123abcd.pth?to=/b");
  EXPECT_THAT(path.string(), testing::EndsWith("_w-0123abcd.pth"));
  EXPECT_EQ(cache_path_of("http://me:pw@host/a/w-0123abcd.pth?to=/b#c"), path);
  EXPECT_NE(cache_path_of("http://host/b/w-0123abcd.pth?to=/b"), path);
  EXPECT_NE(cache_path_of("http://host/a/w-0123abcd.pth?to=/c"), path);
  EXPECT_THAT(refusal([] { cache_path_of("http://host/a/.."); }), mentions("name of a file"));
  const Variable no_home("TORCH_HOME", "");
  const Variable caches("XDG_CACHE_HOME", "/caches");
  EXPECT_EQ(cache_path_of("http://host/w.pth").parent_path(), "/caches/torch/hub/checkpoints");
}

TEST_F(Hub, ACachedFileNeedsNoNetwork) {
  const fs::path path = scratch.write("hub/checkpoints/resnet18-f37072fd.pth", file);
  EXPECT_TRUE(read_weights("torchvision://resnet18", log).tensors.contains("weight"));
  fs::resize_file(path, 100);
  EXPECT_THAT(refusal_of("torchvision://resnet18"), mentions(path.string(), "cut short", "Delete"));
  EXPECT_EQ(dead_end.requests(), 0);
}

TEST_F(Hub, WithoutANetworkItSaysWhichFileToPutWhere) {
  const Descriptor deaf = bind_socket({});
  const std::string url = fmt::format("http://{}:{}/w.pth", kLoopback, port_of(deaf));
  EXPECT_THAT(refusal_of(url), mentions(url, "save it as " + cache_path_of(url).string()));
}

class Download : public Hub {
 protected:
  void SetUp() override {
    const std::string reason = refusal([&] { download({dead_end.url("/")}, log); });
    if (reason.find("built without") != std::string::npos) GTEST_SKIP() << reason;
  }
};

TEST_F(Download, HappensOnceHoweverManyAsk) {
  const Server server(
      {{"/w.pth", "HTTP/1.0 302 Found\r\nLocation: /real\r\n\r\n"}, {"/real", ok(file)}});
  std::atomic<int> downloads = 0;
  std::array<std::future<fs::path>, 4> ranks;
  for (auto& rank : ranks) {
    rank = std::async(std::launch::async, [&] {
      return fetch_into_cache(server.url("/w.pth"), [&](auto) { ++downloads; }, log);
    });
  }
  for (auto& rank : ranks) EXPECT_EQ(contents_of(rank.get()), file);
  EXPECT_EQ(downloads, 1);
  const fs::path copy = cache_path_of(server.url("/w.pth"));
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(cache), {}),
              testing::UnorderedElementsAre(copy, copy.string() + ".version"));
}

TEST_F(Download, HappensAgainIfTheFileChangesAndNotIfTheServerFails) {
  Server server({{"/best.pth", ok("abc")}});
  const auto fetch = [&] {
    return contents_of(fetch_into_cache(server.url("/best.pth"), [](auto) {}, log));
  };
  EXPECT_EQ(fetch(), "abc");
  server.set_answer("/best.pth", ok("xyz", 2));
  EXPECT_EQ(fetch(), "xyz");
  server.set_answer("/best.pth", "HTTP/1.0 503 Unavailable\r\n\r\n");
  EXPECT_EQ(fetch(), "xyz");
}

TEST_F(Download, KeepsNothingThatIsNotTheWeights) {
  const Server server(
      {{"/page.pth", ok("<html>Sign in</html>")}, {"/cut.pth", ok(file).substr(0, 200)}});
  EXPECT_THAT(refusal_of(server.url("/absent.pth")), mentions("404"));
  EXPECT_THAT(refusal_of(server.url("/page.pth")), mentions("web page"));
  EXPECT_THAT(refusal_of(server.url("/cut.pth")), mentions("cannot download"));
  EXPECT_THAT(refusal_of(server.url("/absent.pth?key=***")), mentions("token was left out"));
  EXPECT_TRUE(fs::is_empty(cache));
}

TEST_F(Download, ChecksAHashThatIsAskedForAndTakesNoneFromAStrangersName) {
  const Server server({{"/w-0123abcd.pth", ok("abc")}});
  const std::string url = server.url("/w-0123abcd.pth");
  EXPECT_EQ(contents_of(fetch_into_cache(url, [](auto) {}, log)), "abc");
  EXPECT_EQ(download({url, "ba7816bf"}, log).bytes, "abc");
  EXPECT_THAT(refusal([&] { download({url, "0123abcd"}, log); }),
              mentions("should start with 0123abcd"));
}

TEST_F(Download, GoesThroughTheProxy) {
  const Server proxy({{dead_end.url("/w.pth"), ok("abc")}});
  const Variable through("http_proxy", proxy.url());
  const Variable for_all("no_proxy", "none.invalid");
  EXPECT_EQ(download({dead_end.url("/w.pth")}, log).bytes, "abc");
}

TEST_F(Download, GivesUpOnASilentServer) {
  const Server server({{"/w.pth", ""}});
  EXPECT_THAT(refusal([&] { download({.url = server.url("/w.pth"), .patience_seconds = 1}, log); }),
              mentions("too slow"));
}

}  // namespace
}  // namespace keel
