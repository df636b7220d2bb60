//! A pasted path to an image means nothing in a sandbox, so the image is offered a way in.

use std::path::{Path, PathBuf};

use url::Url;

use super::files::{self, AfterTransfer, Files, unquoted};
use crate::app::dialogs::Dialog;
use crate::app::dialogs::confirm::ImageOffer;
use crate::app::effect::{Effect, PastedPath};
use crate::app::shared::Shared;
use crate::app::view::View;

const EXTENSIONS: [&str; 8] = ["png", "jpg", "jpeg", "gif", "webp", "bmp", "svg", "heic"];
const MAX_PATH_BYTES: usize = 4096;
const MAX_NAME_CHARACTERS: usize = 100;

fn image_path(pasted: &str) -> Option<PathBuf> {
    let text = Some(pasted.trim()).filter(|text| text.len() < MAX_PATH_BYTES && !text.contains('\n'))?;
    let path = match Url::parse(text) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().ok()?,
        _ => unquoted(text).into(),
    };
    let is_image = EXTENSIONS.contains(&&*path.extension()?.to_str()?.to_lowercase());
    (is_image && (path.is_absolute() || path.starts_with("~"))).then_some(path)
}

/// Needs no quoting, whichever program it is pasted into.
fn remote_path(file: &Path, second: i64) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let plain = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
    format!("/tmp/pasted-{second}-{}", &plain[plain.len().saturating_sub(MAX_NAME_CHARACTERS)..])
}

/// Returns whether the paste is taken care of.
pub fn look_for(text: &str, view: &View, shared: &mut Shared) -> bool {
    let tab = view.workspace.current().filter(|tab| !tab.broadcasts && !shared.is_read_only);
    let is_in_reach = view.current_row(shared).is_some_and(|row| row.sandbox.check_exec().is_ok());
    let Some((tab, file)) = tab.filter(|_| is_in_reach).zip(image_path(text)) else { return false };
    shared.effects.push(Effect::LookForImage(PastedPath { pane: tab.focus, text: text.into(), file }));
    true
}

/// `size` is `None` if there is no such file.
pub fn on_looked_for(pasted: PastedPath, size: Option<u64>, view: &mut View, shared: &mut Shared) {
    match size.zip(view.current_row(shared).map(|row| row.target())) {
        Some((size, target)) => view.dialogs.push(Dialog::Image(ImageOffer { target, pasted, size }.into())),
        None => view.workspace.paste_into(pasted.pane, &pasted.text, shared),
    }
}

pub fn upload(offer: ImageOffer, files: &mut Files, view: &mut View, shared: &mut Shared) {
    let PastedPath { pane, file, .. } = offer.pasted;
    let to = remote_path(&file, shared.now.as_second());
    let (op, title) = files::upload(&file.to_string_lossy(), offer.target, to);
    files.start(op, &title, AfterTransfer::PasteInto(pane), view, shared);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_known_however_a_terminal_spells_it() {
        for pasted in ["/a/b c.PNG", "'/a/b c.PNG' ", r"/a/b\ c.PNG", "file:///a/b%20c.PNG\n"] {
            assert_eq!(image_path(pasted), Some("/a/b c.PNG".into()), "{pasted}");
        }
        for pasted in ["b.png", "/a/b.txt", "https://example.com/b.png", "/a.png\n/b.png", "open /a/b.png"] {
            assert_eq!(image_path(pasted), None, "{pasted}");
        }
    }
}
