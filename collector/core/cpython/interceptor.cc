// Runs hooks around a Python function without replacing that function.
//
// CPython calls an object through a pointer that is stored in the object
// itself. The Python hooks point that slot at Intercept. The function thus
// keeps its identity, signature and pickled form, and no frame of ours is on
// the stack while it runs.
//
// CPython ends a daemon thread at exit by unwinding its stack, from within any
// call that takes the GIL. No destructor may use Python's objects then, so the
// functions here release what they hold by hand.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <utility>

#include "collector/c_api.h"
#include "collector/core/cpython/api.h"
#include "collector/core/cpython/hook.h"
#include "collector/core/cpython/routine.h"
#include "collector/core/process/no_throw.h"

namespace tfprof::collector {
namespace {

using cpython::api;
using cpython::Object;
using cpython::RunHook;
using VectorCall = Object*(Object*, Object* const*, std::size_t, Object*);
using TypeCall = Object*(Object*, Object* tuple, Object* dict);

// The items of an entry in `all_hooks`.
enum Item : std::uint8_t { kEnter, kLeave, kWithKeywords, kWithResult };

// CPython keeps a flag in the highest bit of the number of arguments.
constexpr std::size_t kCountMask = SIZE_MAX >> 1;

Object* all_hooks = nullptr;
Object* absorbs_error = nullptr;
Object* compilers_switch = nullptr;

// An exception that is set aside while other Python code runs.
struct Error {
  static Error Take() {
    Error error;
    api.take_error(&error.type, &error.value, &error.traceback);
    return error;
  }
  void Restore() const { api.restore_error(type, value, traceback); }
  void Drop() const {
    for (Object* each : {type, value, traceback}) api.drop_reference(each);
  }

  Object* type = nullptr;
  Object* value = nullptr;
  Object* traceback = nullptr;
};

Object* CallWith(Object* function, Object* argument) {
  return api.call(function, &argument, 1, nullptr);
}

// For a hook that has raised. Returns None if the script is to be spared the
// exception, and otherwise null, with the exception still set.
Object* AbsorbError() {
  Error error = Error::Take();
  api.complete_error(&error.type, &error.value, &error.traceback);
  if (error.traceback != nullptr)
    api.set_traceback(error.value, error.traceback);
  Object* verdict = CallWith(absorbs_error, error.value);
  if (verdict != nullptr && api.is_true(verdict) == 0) {
    api.drop_reference(verdict);
    error.Restore();
    return nullptr;
  }
  // The script may be so deep in a recursion that no hook has room to run.
  if (verdict == nullptr && api.error_matches(*api.recursion_error) == 0) {
    error.Drop();
    return nullptr;
  }
  api.clear_error();
  api.drop_reference(verdict);
  error.Drop();
  return cpython::None();
}

bool WantsKeywords(Object* entry) {
  return api.is_true(api.tuple_item(entry, kWithKeywords)) != 0;
}

// The call's keywords as a dict. Null if there are none, or none are wanted.
Object* KeywordsFor(Object* entry, Object* const* values, Object* names) {
  if (names == nullptr || !WantsKeywords(entry)) return nullptr;
  Object* keywords = api.new_dict();
  for (ssize_t i = 0; keywords != nullptr && i < api.tuple_size(names); ++i)
    api.set_dict_item(keywords, api.tuple_item(names, i), values[i]);
  api.clear_error();
  return keywords;
}

// Returns `result`, or null if the function has raised or the hook does.
Object* Leave(Object* entry, Object* token, Object* result) {
  const Error error = result == nullptr ? Error::Take() : Error();
  Object* const is_whole = api.new_bool(result != nullptr ? 1 : 0);
  const bool with_result = api.is_true(api.tuple_item(entry, kWithResult)) != 0;
  Object* const arguments[] = {token, is_whole,
                               result != nullptr ? result : api.none};
  Object* const outcome = RunHook(api.tuple_item(entry, kLeave), arguments,
                                  with_result ? 3 : 2, nullptr);
  api.drop_reference(is_whole);
  if (outcome == nullptr) {
    // A signal handler has raised, and its exception takes the call's place.
    const Error interruption = Error::Take();
    error.Drop();
    api.drop_reference(std::exchange(result, nullptr));
    interruption.Restore();
  } else if (result == nullptr) {
    error.Restore();
  }
  api.drop_reference(outcome);
  return result;
}

struct Slot {
  void* original;
  const cpython::QuickHooks* quick = nullptr;
};

// The original slots are kept apart from the hooks, as a function must stay
// callable when its entry cannot be found: at the recursion limit, in a
// finalizer, and at exit. The GIL guards them.
class Slots {
 public:
  static Slot Of(const Object* function) {
    Recent& recent = RecentFor(function);
    if (recent.function != function) recent = {function, All().at(function)};
    return recent.slot;
  }
  static bool Has(const Object* function) { return All().contains(function); }
  static void Set(const Object* function, Slot slot) {
    All()[function] = slot;
    RecentFor(function) = {function, slot};
  }

 private:
  struct alignas(32) Recent {
    const Object* function;
    Slot slot;
  };

  // The map is never destroyed.
  static std::unordered_map<const Object*, Slot>& All() {
    static auto& slots = *new std::unordered_map<const Object*, Slot>;
    return slots;
  }
  // A step leaves the caches cold, and the map would miss them four times.
  static Recent& RecentFor(const Object* function) {
    static constinit std::array<Recent, 61> recent{};
    return recent[reinterpret_cast<std::uintptr_t>(function) % recent.size()];
  }
};

// Takes over the references to `entry` and `keywords`.
template <typename Call>
Object* CallBetweenHooks(Object* entry, std::span<Object* const> arguments,
                         Object* keywords, Call call) {
  Object* const token = RunHook(api.tuple_item(entry, kEnter), arguments.data(),
                                arguments.size(), keywords);
  api.drop_reference(keywords);
  Object* result = nullptr;
  if (token != nullptr) {
    result = call();
    if (token != api.none && api.tuple_item(entry, kLeave) != api.none)
      result = Leave(entry, token, result);
  }
  api.drop_reference(token);
  api.drop_reference(entry);
  return result;
}

// As Leave, for a call that has skipped its entering hook.
Object* LeaveRoutineCall(Object* function, std::uint64_t call, Object* result) {
  const Error error = result == nullptr ? Error::Take() : Error();
  Object* const token = cpython::routine::Leave(call, result != nullptr);
  if (token == nullptr) {
    // Only a call that has returned runs a hook there, so `error` is empty.
    api.drop_reference(result);
    return nullptr;
  }
  Object* const entry = token != api.none
                            ? cpython::FindById(all_hooks, function).release()
                            : nullptr;
  if (result == nullptr) error.Restore();
  if (entry != nullptr) result = Leave(entry, token, result);
  api.drop_reference(token);
  api.drop_reference(entry);
  return result;
}

// `keywords_for` makes the dict for an entry's hook.
template <typename Call, typename MakeKeywords>
Object* Follow(Object* function, const cpython::QuickHooks* quick,
               std::span<Object* const> arguments, bool has_keywords,
               MakeKeywords keywords_for, Call call) {
  using cpython::routine::Entrance;
  if (quick != nullptr) {
    void* token = nullptr;
    if (!quick->enter(arguments.empty() ? nullptr : arguments[0], token))
      return nullptr;
    Object* const result = call();
    if (token != nullptr) quick->leave(token);
    return result;
  }
  const Entrance entrance =
      cpython::routine::Enter(function, arguments, has_keywords);
  if (entrance.kind == Entrance::kRaised) return nullptr;
  if (entrance.kind == Entrance::kIsFollowed)
    return LeaveRoutineCall(function, entrance.call, call());
  Object* const entry = entrance.kind == Entrance::kNeedsHooks
                            ? cpython::FindById(all_hooks, function).release()
                            : nullptr;
  if (entry == nullptr) return call();
  return CallBetweenHooks(entry, arguments, keywords_for(entry), call);
}

Object* Intercept(Object* function, Object* const* arguments,
                  std::size_t flagged_count, Object* keyword_names) {
  const Slot slot = Slots::Of(function);
  const std::size_t count = flagged_count & kCountMask;
  return Follow(
      function, slot.quick, {arguments, count}, keyword_names != nullptr,
      [&](Object* entry) {
        return KeywordsFor(entry, arguments + count, keyword_names);
      },
      [&] {
        return reinterpret_cast<VectorCall*>(slot.original)(
            function, arguments, flagged_count, keyword_names);
      });
}

// Python 3.7 calls a function through its type, with a tuple and a dict.
Object* InterceptByType(Object* function, Object* arguments, Object* keywords) {
  const Slot slot = Slots::Of(function);
  // In that release, a tuple's items follow its count, type and size.
  const std::span items(reinterpret_cast<Object* const*>(arguments) + 3,
                        api.tuple_size(arguments));
  return Follow(
      function, slot.quick, items, keywords != nullptr,
      [&](Object* entry) {
        return WantsKeywords(entry) ? cpython::Keep(keywords).release()
                                    : nullptr;
      },
      [&] {
        return reinterpret_cast<TypeCall*>(slot.original)(function, arguments,
                                                          keywords);
      });
}

}  // namespace

void cpython::UseQuickHooks(const Object* function, const QuickHooks& hooks) {
  if (Slots::Has(function))
    Slots::Set(function, {Slots::Of(function).original, &hooks});
}

Object* cpython::RunHook(Object* hook, Object* const* arguments,
                         std::size_t count, Object* keywords) {
  ThreadState* const thread = api.this_thread();
  if (!routine::End(thread)) return nullptr;
  Object* const result = CallUnseen(hook, arguments, count, keywords);
  // The training thread may have begun a routine in the middle of this hook.
  routine::InterruptFrom(thread);
  return result;
}

Object* cpython::CallUnseen(Object* function, Object* const* arguments,
                            std::size_t count, Object* keywords) {
  cpython::ThreadState* const thread = api.this_thread();
  api.pause_tracing(thread);
  Object* compiler = compilers_switch != nullptr
                         ? CallWith(compilers_switch, api.none)
                         : nullptr;
  if (compiler == nullptr) api.clear_error();
  Object* result = api.call(function, arguments, count, keywords);
  if (result == nullptr) result = AbsorbError();
  if (compiler != nullptr && compiler != api.none) {
    const Error error = Error::Take();
    api.drop_reference(CallWith(compilers_switch, compiler));
    error.Restore();
  }
  api.drop_reference(compiler);
  api.resume_tracing(thread);
  return result;
}

extern "C" {

void* tfprof_use_hooks(Object* hooks, Object* absorbs, int for_type) noexcept {
  all_hooks = cpython::Keep(hooks).release();
  absorbs_error = cpython::Keep(absorbs).release();
  return for_type != 0 ? reinterpret_cast<void*>(&InterceptByType)
                       : reinterpret_cast<void*>(&Intercept);
}

int tfprof_keep_original(const Object* function, void* call) noexcept {
  return NoThrow([&] {
    Slots::Set(function, {call});
    return 1;
  });
}

void tfprof_hide_hooks_from_compiler(Object* set_frame_callback) noexcept {
  compilers_switch = cpython::Keep(set_frame_callback).release();
}

}  // extern "C"
}  // namespace tfprof::collector
