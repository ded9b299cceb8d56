# Turns clang's syntax tree of neap.h into a C program that prints the binary interface.

def line($words; $number; $type): "printf(\"\($words) %zu\($type)\\n\", (size_t)\($number));";

.inner as $declarations
| "#include <neap/neap.h>\n#include <stdio.h>\nint main(void) {",
  line("constant NEAP_CARD_SHIFT"; "NEAP_CARD_SHIFT"; ""),
  ($declarations[] | select(.name // "" | startswith("neap_")) | .name as $name
   | if .kind == "FunctionDecl" then "puts(\"function \($name) \(.type.qualType)\");"
     else
       .inner[0].ownedTagDecl.id as $id
       | $declarations[] | select(.id == $id and .inner) # an opaque struct has no members
       | line("size \($name)"; "sizeof(\($name))"; ""),
         (.inner[]
          | if .kind == "EnumConstantDecl" then line("constant \(.name)"; .name; "")
            elif .kind == "FieldDecl" then
              line("field \($name) \(.name)"; "offsetof(\($name), \(.name))"; " \(.type.qualType)")
            else empty end)
     end),
  "}"
