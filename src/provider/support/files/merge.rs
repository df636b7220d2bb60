//! The scripts that put a copy in its place, whole or not at all. This machine runs them as a sandbox does.
//!
//! They work in the copy's temporary folder, `$p`, which holds:
//!
//! - `tree`: the new file or folder.
//! - `owner`: the process id and host name of the script that is at work on it.
//! - `old`: what is being replaced, with a list in each folder of the names that are being added.
//! - `merging`: the target's path. It exists only while the target may be part old and part new.
//!
//! Comments stay outside them, since a provider may have to fit a script into a URL.

use super::script::PRELUDE;

/// Runs the script `$2` in a session of its own, which neither a lost link nor `Remote::clean_up` ends.
pub const DETACH: &str = r#"
script=$2; shift 2; unset SANDBAR_RUN; export LC_ALL=C
if command -v setsid >/dev/null; then setsid=setsid; else setsid=; fi
said=$(exec $setsid sh -c "$script" "owner:${p##*/}" "$p" "$@" 2>&1 </dev/null) || fail "${said:-it was killed}"
"#;

/// `walk PICK ACT ROOT FOLDER` goes through `ROOT` and the target together, and follows no link in either.
/// `ACT` gets the names that `PICK` accepts, many at a time, because starting a process is what takes long.
const COMMON: &str = r#"
trap '' HUP INT PIPE
target=$2 late=
is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }
claim() { (set -C; echo "$$ $(uname -n)" > "$p/owner") 2>/dev/null; }
begin() { printf %s "$target" > "$p/merging"; }
mode_of() { stat -L -c %a "$1" 2>/dev/null || stat -L -f %Lp "$1"; }
copy_owner() { chown "$(stat -L -c %u:%g "$1" 2>/dev/null)" "$2" 2>/dev/null; }
walk() {
  local pick="$1" act="$2" root="$3" folder="$4" name; set --
  cd "$root$folder" || return
  for name in * .[!.]* ..?*; do
    there=$target$folder/$name
    if is_folder "$name" && is_folder "$there"; then
      walk $pick $act "$root" "$folder/$name" && cd "$root$folder" || return
    elif exists "$name" && $pick; then
      set -- "$@" "./$name"
      [ $# -lt 200 ] || { $act "$@" || return; set --; }
    fi
  done
  [ $# = 0 ] || $act "$@"
}
move() { mv -f "$@" "$target$folder/"; }
"#;

/// A move to another file system is a copy, so a name that is still in `tree` may be half written.
/// When the undoing comes `late`, whatever has changed since the merge began is somebody's work, and stays.
const UNDO_FOLDER: &str = r#"
remove='cd "$1" || exit; tree=$2 late=$3; shift 3
for name; do
  case $name in ""|.|..|*/*) continue;; esac
  [ -e "$name" ] || [ -L "$name" ] || continue
  [ -z "$late" ] || { [ ! -e "$tree/$name" ] && [ -z "$(find "./$name" -newer "$late")" ]; } || continue
  rm -rf "./$name" || exit
done'
is_replaced() {
  if is_folder "$name" || is_folder "$there"; then false
  elif [ "$name" = .sandbar-part-added ]; then
    xargs -0 sh -c "$remove" sh "$target$folder/" "$p/tree$folder" "$late" < "$name" || stuck; false
  elif [ -L "$there" ]; then ! exists "$p/tree$folder/$name"
  elif [ ! -e "$there" ]; then true
  elif [ ! -L "$name" ] && [ "$name" -ef "$there" ]; then false
  elif [ "$there" -nt "$p/merging" ]; then [ -z "$late" ]
  else ! exists "$p/tree$folder/$name"; fi
}
undo_folder() { walk is_replaced move "$p/old" ""; }
"#;

const UNDO_FILE: &str = r#"
undo_file() {
  [ -f "$target" ] || return 0
  chmod u+w "$target" && cat "$p/old" > "$target" || return
  copy_owner "$p/old" "$target"; chmod "$(mode_of "$p/old")" "$target"
}
"#;

/// Freeing a file can mean waiting for the disk, so several `rm` share the old ones.
const FINISH: &str = r#"
stuck() { fail "cannot put the old files back; they are in $p/old"; }
finish() {
  if [ -f "$p/merging" ] && [ ! -L "$p/old" ] && [ ! -L "$target" ]; then
    if [ -d "$p/old" ]; then undo_folder; else undo_file; fi && rm -f "$p/merging" || stuck
  fi
  cd /; [ ! -d "$p/old" ] || for _ in 1 2 3 4 5 6; do rm -rf "$p/old" 2>/dev/null & done
  wait; rm -rf "$p"
}
"#;

const START: &str = r#"
claim || fail "its temporary folder is gone, or the disk is full"
trap finish EXIT
"#;

/// The old files are kept as hard links, so that each name is there at every moment and nothing is copied.
/// Where a file system or an owner allows no link, they are copied.
/// ext4 writes a file out as it replaces another, which for thousands is far slower than one `sync`.
const MERGE_FOLDER: &str = r#"
is_old() {
  [ -w "$target$folder/" ] || fail "permission denied in $target$folder"
  if ! exists "$there"; then printf '%s\0' "$name" >> "$p/old$folder/.sandbar-part-added" || exit; false
  elif is_folder "$there"; then fail "the folder $there is in the way of a file"
  elif is_folder "$name"; then fail "the file $there is in the way of a folder"
  elif [ -L "$there" ]; then cp -PR "$there" "$p/old$folder/" || exit; false
  fi
}
keep() {
  cd "$target$folder/" || exit
  ln "$@" "$p/old$folder/" 2>/dev/null ||
    for name; do [ -e "$p/old$folder/$name" ] || cp -pPR "$name" "$p/old$folder/" || exit; done
  cd "$p/tree$folder"
}
if is_folder "$target"; then
  [ -z "$(find "$p/tree" 2>/dev/null | sed -n '5000{p;q;}')" ] || sync -f "$p" 2>/dev/null
  mkdir "$p/old" && (cd "$p/tree" && find . -type d -print0) | (cd "$p/old" && xargs -0 mkdir -p) &&
    walk is_old keep "$p/tree" "" && begin && walk true move "$p/tree" "" && rm "$p/merging"
elif exists "$target"; then fail "a file of that name is in the way"
else mv "$p/tree" "$target"; fi
"#;

/// A file that has other names is written in place, as `cp` does, so that they all get the new content.
const REPLACE_FILE: &str = r#"
new=$p/tree length=$3 mode=$4 owner=$5
[ -z "$length" ] || [ $(wc -c < "$new") -eq "$length" ] || fail "it did not arrive whole"
if [ -f "$target" ]; then mode=${mode:-$(mode_of "$target")}; copy_owner "$target" "$new"; fi
mode=${mode:-$(printf %o $((0666 & ~$(umask))))}
set_attributes() { { [ -z "$owner" ] || chown -- "$owner" "$1"; } && chmod "$mode" "$1"; }
exec < "$new"
set_attributes "$new" || exit
if [ -f "$target" ] && [ -n "$(find "$target" -type f -links +1)" ] &&
  (chmod "$(mode_of "$target")" "$target" && true >> "$target") 2>/dev/null
then cp -p "$target" "$p/old" && begin && { set_attributes "$target" && cat; } > "$target" && rm "$p/merging"
else mv -f "$new" "$target"; fi
"#;

/// A process id may have been reused, so the owner is known by its name too.
/// BusyBox's `grep -F` would not look beyond the first NUL of a command line.
const SETTLE: &str = r#"
is_folder "$p" || exit 0
is_at_work() {
  [ -f "$p/owner" ] && read -r pid host < "$p/owner" && [ "$pid" != $$ ] &&
    { grep -q "$0" "/proc/$pid/cmdline" || ps -ww -o args= -p "$pid" | grep -q "$0"; }
} 2>/dev/null
if ! claim; then
  while is_at_work; do sleep 0.1; done
  rm -f "$p/owner"; claim
fi
late=$p/merging
if [ -z "$target" ] && [ -f "$late" ]; then target=$(cat "$late"; echo .); target=${target%.}; fi
finish
"#;

/// Takes the target, the length that was sent, a mode and an owner. The last three may be empty.
pub fn replace_file() -> String {
    [PRELUDE, COMMON, UNDO_FILE, FINISH, START, REPLACE_FILE].concat()
}

/// Takes the target.
pub fn merge_folder() -> String {
    [PRELUDE, COMMON, UNDO_FOLDER, FINISH, START, MERGE_FOLDER].concat()
}

/// Waits for a merge that is running, undoes one that was killed, and removes the temporary folder.
/// Takes the target, or nothing to believe the folder's own word for it.
pub fn settle() -> String {
    [PRELUDE, COMMON, UNDO_FOLDER, UNDO_FILE, FINISH, SETTLE].concat()
}
