//! A pasted path to an image means nothing in a sandbox, so the image is offered a way in.

use std::path::{Path, PathBuf};

use url::Url;

use super::prompt::unquoted;
use super::transfer::Sequel;
use super::{Request, Target, Task, WorkDialog, check_reach};
use crate::app::dialog::is_cancel;
use crate::app::workspace::PaneId;
use crate::app::{App, Effect};
use crate::model::Key;
use crate::terminal::input::encode_paste;

const EXTENSIONS: [&str; 8] = ["png", "jpg", "jpeg", "gif", "webp", "bmp", "svg", "heic"];
const MAX_PATH_BYTES: usize = 4096;
const MAX_NAME_CHARACTERS: usize = 100;

pub struct ImageOffer {
    pub target: Target,
    pub file: PathBuf,
    pub size: u64,
    pane: PaneId,
    pasted: String,
}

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

impl App {
    /// Returns whether the paste is taken care of.
    pub(in crate::app) fn look_for_image(&mut self, pasted: &str) -> bool {
        let tab = self.workspace.current().filter(|tab| !tab.broadcasts && self.check_writable().is_ok());
        let is_in_reach = self.row_in_view().is_some_and(|row| check_reach(&row.sandbox).is_ok());
        let Some((tab, file)) = tab.filter(|_| is_in_reach).zip(image_path(pasted)) else { return false };
        self.effects.push(Effect::Work(Request::LookForImage {
            pane: tab.focus,
            pasted: pasted.into(),
            file,
        }));
        true
    }

    pub(super) fn on_image(&mut self, pane: PaneId, pasted: String, file: Option<(PathBuf, u64)>) {
        match file.zip(self.row_in_view().map(|row| Target::from(&**row))) {
            Some(((file, size), target)) => {
                self.show(WorkDialog::Image(ImageOffer { target, file, size, pane, pasted }))
            }
            None => self.paste_into(pane, &pasted),
        }
    }

    pub(super) fn on_offer_key(&mut self, offer: ImageOffer, key: Key) {
        match key.text() {
            Some('y' | 'Y') => {
                let ImageOffer { target, file, pane, .. } = offer;
                let (keys, title) = (vec![target.key()], format!("Uploading {}", file.display()));
                let to = remote_path(&file, self.now.as_second());
                let job = self.start_job(Task::Upload { target, from: file, to });
                self.await_transfer(job, title, keys, Sequel::PasteInto(pane), None);
            }
            Some('n' | 'N') => self.paste_into(offer.pane, &offer.pasted),
            _ if is_cancel(key) => {}
            _ => self.show(WorkDialog::Image(offer)),
        }
    }

    pub(super) fn paste_into(&mut self, pane: PaneId, text: &str) {
        if !self.send(pane, |modes| encode_paste(text, modes)) {
            self.tell(format!("the shell is not connected, so this was not pasted: {text}"));
        }
    }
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
