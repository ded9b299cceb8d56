// An embedder in C++: an object held only by a handle outlives collections, and the C++ destructors
// of the others run.
#include <neap/neap.h>

#include <atomic>
#include <cstdio>
#include <new>
#include <string>

namespace {

constexpr int kCount = 10000;
std::atomic<int> destroyed;

struct Text {
  Text *previous = nullptr;
  std::string *value;

  explicit Text(int number) : value(new std::string(std::to_string(number))) {}
  ~Text() {
    delete value;
    destroyed++;
  }
};

bool HandleKeepsItsObjects(neap_mutator *me, const neap_type *type) {
  neap_handle *handle = neap_handle_new(me, new (neap_alloc(me, type)) Text(0));
  for (int number = 1; number < kCount; number++) {
    auto *text = new (neap_alloc(me, type)) Text(number);
    neap_store(me, &static_cast<Text *>(neap_handle_get(handle))->previous, text);
  }
  neap_collect(me, NEAP_FULL);
  auto *held = static_cast<Text *>(neap_handle_get(handle));
  bool kept = *held->value == "0" && *held->previous->value == std::to_string(kCount - 1);
  neap_handle_free(me, handle);
  return kept;
}

} // namespace

int main() {
  neap_config config{};
  config.precise_stacks = true;
  neap_heap *heap = neap_heap_create(&config, nullptr);
  neap_type_info info{};
  info.name = "Text";
  info.size = sizeof(Text);
  info.refs = NEAP_SLOT(Text, previous);
  info.destroy = [](void *object, void * /*data*/) { static_cast<Text *>(object)->~Text(); };
  const neap_type *type = neap_type_register(heap, &info, nullptr);

  neap_mutator *me = neap_attach(heap);
  bool kept = HandleKeepsItsObjects(me, type);
  int collected = destroyed;
  neap_detach(me);
  neap_heap_destroy(heap);
  std::printf("kept %d, collected %d, destroyed %d\n", static_cast<int>(kept), collected,
              destroyed.load());
  return kept && collected == kCount - 2 && destroyed == kCount ? 0 : 1;
}
