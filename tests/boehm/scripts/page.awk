# A page of nested tables, links and forms, whose layout takes w3m through several collections.
BEGIN {
  for (section = 0; section < 40; section++) {
    printf "<h2 id=s%d>Section %d</h2><table border=1>\n", section, section
    for (row = 0; row < 40; row++) {
      printf "<tr><td><a href='http://example.invalid/%d'>row &amp; <b>%d</b></a>", row, row * section
      printf "<td><table><tr><td>%x<td><ol><li>one<li>%d</ol></table>", row * 7919, row
      printf "<td><form><input name=n value=v%d></form>\n", row
    }
    print "</table>"
  }
}
