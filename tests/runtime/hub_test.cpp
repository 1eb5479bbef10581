#include "runtime/checkpoint/hub.h"

#include <atomic>
#include <cstdlib>
#include <future>
#include <thread>

#include <sys/socket.h>

#include "runtime/checkpoint/download.h"
#include "runtime/checkpoint/weights_file.h"
#include "runtime/dist/network.h"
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
      const std::string* known = answers_.find(request.substr(4, request.find(' ', 4) - 4));
      const std::string answer = known ? *known : "HTTP/1.0 404 Not Found\r\n\r\n";
      if (answer.empty()) ::recv(client.number(), &byte, 1, 0);
      ::send(client.number(), answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  Named<std::string> answers_;
  Descriptor socket_ = bind_socket({});
  std::atomic<int> requests_ = 0;
  std::jthread thread_;
};

std::string ok(const std::string& body) {
  return fmt::format("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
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
  EXPECT_THAT(refusal([] { url_of("s3://bucket/w.pth"); }), mentions("cannot fetch from s3://"));
}

TEST_F(Hub, TheCacheIsWhereTorchKeepsIt) {
  EXPECT_EQ(cache_path_of("http://host/a/w.pth?to=/b#c"), cache / "w.pth");
  EXPECT_NE(cache_path_of("http://host/a/model.safetensors"),
            cache_path_of("http://host/b/model.safetensors"));
  EXPECT_THAT(refusal([] { cache_path_of("http://host/a/.."); }), mentions("name of a file"));
  const Variable no_home("TORCH_HOME", "");
  const Variable caches("XDG_CACHE_HOME", "/caches");
  EXPECT_EQ(cache_path_of("http://host/w.pth"), "/caches/torch/hub/checkpoints/w.pth");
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
  EXPECT_THAT(refusal_of(url), mentions(url, "save it as " + (cache / "w.pth").string()));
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
  std::array<std::future<Weights>, 4> ranks;
  for (auto& rank : ranks) {
    rank = std::async(std::launch::async, [&] { return read_weights(server.url("/w.pth"), log); });
  }
  for (auto& rank : ranks) EXPECT_TRUE(rank.get().tensors.contains("weight"));
  EXPECT_EQ(server.requests(), 2);
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(cache), {}),
              testing::ElementsAre(cache / "w.pth"));
}

TEST_F(Download, KeepsNothingThatIsNotTheWeights) {
  const Server server({{"/page.pth", ok("<html>Sign in</html>")},
                       {"/cut.pth", ok(file).substr(0, 200)},
                       {"/w-0123abcd.pth", ok(file)}});
  EXPECT_THAT(refusal_of(server.url("/absent.pth")), mentions("404"));
  EXPECT_THAT(refusal_of(server.url("/page.pth")), mentions("web page"));
  EXPECT_THAT(refusal_of(server.url("/cut.pth")), mentions("cannot download"));
  EXPECT_THAT(refusal_of(server.url("/w-0123abcd.pth")), mentions("should start with 0123abcd"));
  EXPECT_TRUE(fs::is_empty(cache));
}

TEST_F(Download, AcceptsTheRightHashAndTakesADateForNone) {
  const Server server({{"/w-ba7816bf.pth", ok("abc")}, {"/w-20240131.pth", ok("abc")}});
  for (const char* target : {"/w-ba7816bf.pth", "/w-20240131.pth"}) {
    EXPECT_EQ(contents_of(fetch_into_cache(server.url(target), [](auto) {}, log)), "abc");
  }
}

TEST_F(Download, GoesThroughTheProxy) {
  const Server proxy({{dead_end.url("/w.pth"), ok("abc")}});
  const Variable through("http_proxy", proxy.url());
  const Variable for_all("no_proxy", "none.invalid");
  EXPECT_EQ(download({dead_end.url("/w.pth")}, log), "abc");
}

TEST_F(Download, GivesUpOnASilentServer) {
  const Server server({{"/w.pth", ""}});
  EXPECT_THAT(refusal([&] { download({.url = server.url("/w.pth"), .patience_seconds = 1}, log); }),
              mentions("too slow"));
}

}  // namespace
}  // namespace keel
