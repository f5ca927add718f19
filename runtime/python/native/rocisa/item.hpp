// The nodes of a tree, and the walks over it.
#pragma once

#include <string>

#include "rocisa/record.hpp"

namespace wavesmith::rocisa {

constexpr unsigned kMaxNesting = 1000;

[[noreturn]] void refuse_nesting();
inline void check_depth(unsigned depth) {
  if (depth > kMaxNesting) refuse_nesting();
}

extern Class item_class, dummy_class, module_class, macro_class, label_class, text_class, value_set_class, if_class,
    else_if_class, end_if_class, kernel_body_class;

// Keys of Item::extra.
struct RareNames {
  PyObject *parent, *name, *no_opt, *inline_asm, *tokens, *inst_type, *mnemonic, *modifiers, *args, *callees;
  std::array<PyObject*, 3> vector_modifiers;
};
const RareNames& rare_names();

struct Branch;

struct Item : Record {
  static constexpr const Class& kClass = item_class;
  static constexpr auto kName = nb::detail::const_name("Item");

  Branch* parent;   // not owned: always a branch that holds this item, which clears it on letting go
  PyObject* extra;  // a dict of the attributes that few items ever set

  [[nodiscard]] PyObject* rare(PyObject* key) const { return extra != nullptr ? PyDict_GetItem(extra, key) : nullptr; }
  // None removes it.
  void set_rare(PyObject* key, nb::handle value);
  [[nodiscard]] uint8_t nature() const { return class_of(this).nature; }
};

[[noreturn]] void refuse_as_item(nb::handle object);
inline Item* checked_item(nb::handle object) {
  if ((nature_of(object.ptr()) & kIsItem) == 0) refuse_as_item(object);
  return as<Item>(object);
}

// A Module or a Macro.
struct Branch : Item {
  PyObject* name;
  Item** children;
  uint32_t size;
  uint8_t capacity_bits;
  bool was_added;  // only then can adding to it close a cycle

  [[nodiscard]] Item* at(size_t index) const { return children[index]; }
  [[nodiscard]] int64_t index_of(nb::handle child) const;
  [[nodiscard]] nb::list list() const;

  void insert(size_t index, Item* child);
  void append(Item* child) { insert(size, child); }
  nb::object remove(size_t index);
  void replace(size_t index, Item* child);
  void set_children(nb::handle items);
  void drop_children();

  // By index, since a visit may run Python code that edits the branch.
  template <class Visit>
  void each(Visit visit) {
    constexpr size_t kAhead = 4;
    const nb::object held = borrow(this);
    for (size_t i = 0; i < size; ++i) {
      if (i + kAhead < size) __builtin_prefetch(children[i + kAhead]);
      visit(children[i]);
    }
  }
};

struct Module : Branch {
  static constexpr const Class& kClass = module_class;
  static constexpr auto kName = nb::detail::const_name("Module");
};

struct Macro : Branch {
  static constexpr const Class& kClass = macro_class;
  static constexpr auto kName = nb::detail::const_name("Macro");
};

nb::tuple macro_parameters(const Macro& macro);

// Visits all that is not a module, in order.
template <class Visit>
void each_leaf(Item* item, const Visit& visit, unsigned depth = 0) {
  if ((item->nature() & kIsModule) == 0) return visit(item);
  check_depth(depth);
  auto* module = static_cast<Module*>(item);
  for (size_t i = 0; i < module->size; ++i) {
    Item* child = module->at(i);
    if ((child->nature() & kIsModule) == 0) {
      visit(child);
    } else if (static_cast<Module*>(child)->size != 0) {
      each_leaf(child, visit, depth + 1);
    }
  }
}

struct TextBlock : Item {
  static constexpr const Class& kClass = text_class;
  PyObject *text, *given_name;
};

struct Label : Item {
  static constexpr const Class& kClass = label_class;
  static constexpr auto kName = nb::detail::const_name("Label");
  PyObject *label, *comment, *alignment;

  [[nodiscard]] std::string full_name() const;
};

struct ValueSet : Item {
  static constexpr const Class& kClass = value_set_class;
  PyObject *name, *value, *offset, *format, *register_type;
};

// ValueIf, ValueElseIf and ValueEndif.
struct Conditional : Item {
  PyObject* value;
};

struct KernelBody : Item {
  static constexpr const Class& kClass = kernel_body_class;
  static constexpr auto kName = nb::detail::const_name("KernelBody");
  PyObject *name, *signature, *body, *vgprs, *agprs, *sgprs;

  // Throws RuntimeError if there is none.
  [[nodiscard]] Module* module() const;
};

enum class CommentStyle : uint8_t { Line, Aligned, Block, SpacedBlock, Box };
std::string format_comment(CommentStyle style, std::string_view comment);
nb::object comment_block(CommentStyle style, std::string_view comment);

// Whether text holds nothing but comments and blanks.
bool is_comment(std::string_view text);

}  // namespace wavesmith::rocisa
