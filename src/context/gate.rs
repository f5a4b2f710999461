//! The one way to the model. It knows which files must stay back, and takes them out of any text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::paths::{is_secret, read_repository_file, resolve};
use super::{Attachment, Content, Excerpt, Kind, Prompt};
use crate::policy::{diffs, holds_private_key};
use crate::restrictions::Restrictions;
use crate::settings::Settings;

/// How far the wish to send a text reaches.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// It is sent unasked, or a repository's prompt asks for it.
    Workspace,
    /// The user asks for it.
    Anywhere,
    /// The user asks for it with `#secret`.
    Secrets,
}

#[derive(Clone)]
pub struct Gate {
    pub workspace: PathBuf,
    pub settings: Arc<Settings>,
    pub(crate) restrictions: Arc<Restrictions>,
}

/// What may go of a text.
pub struct Passed {
    pub text: String,
    /// One for each thing that was taken out.
    pub withheld: Vec<Attachment>,
}

impl Gate {
    /// Why this text of this file must stay back, if it must.
    pub async fn judge(&self, path: &Path, text: &str, reach: Reach) -> Option<Content> {
        if let Some(reason) =
            self.restrictions.bar(path, &self.workspace, reach != Reach::Workspace).await
        {
            return Some(Content::Barred(reason));
        }
        match reach {
            Reach::Secrets => None,
            _ if is_secret(path, &self.settings.secrets) || holds_private_key(text) => {
                Some(Content::Secret)
            }
            Reach::Workspace if !resolve(path).starts_with(&self.workspace) => {
                Some(Content::Outside)
            }
            _ => None,
        }
    }

    /// What may go of an attachment, and then one for each thing that was taken out of it. `above` is
    /// the text before it in its file.
    pub async fn admit(
        &self,
        mut attachment: Attachment,
        above: &str,
        reach: Reach,
    ) -> Vec<Attachment> {
        let text = attachment.text().unwrap_or_default();
        let Passed { text, mut withheld } = self.pass(text, reach).await;
        match self.judge(&attachment.path, &format!("{above}{text}"), reach).await {
            _ if attachment.is_withheld() => {}
            Some(content) => (attachment.content, withheld) = (content, Vec::new()),
            None if text.contains('\0') => attachment.content = Content::Binary,
            None if attachment.text().is_some() => attachment.content = Content::Text(text),
            None => {}
        }
        withheld.insert(0, attachment);
        withheld
    }

    /// For a prompt that is sent again, since the rules may have changed.
    pub async fn readmit(&self, prompt: Prompt) -> Prompt {
        let mut attachments = Vec::new();
        let reach = if prompt.text.contains("secret:") { Reach::Secrets } else { Reach::Anywhere };
        for attachment in prompt.attachments {
            attachments.extend(self.admit(attachment, "", reach).await);
        }
        Prompt { attachments, ..prompt }
    }

    /// Reads a file that the repository, not the user, wants sent. Fails with the reason.
    pub async fn read(
        &self,
        path: &Path,
        folder: &Path,
        max_bytes: usize,
    ) -> Result<String, String> {
        self.restrictions.bar(path, &self.workspace, false).await.map_or(Ok(()), Err)?;
        let text = read_repository_file(path, folder, &self.settings.secrets, max_bytes)?;
        Ok(self.pass(&text, Reach::Anywhere).await.text)
    }

    pub async fn pass(&self, text: &str, reach: Reach) -> Passed {
        let (mut passed, mut copied) = (Passed { text: String::new(), withheld: Vec::new() }, 0);
        let reach = if reach == Reach::Workspace { Reach::Anywhere } else { reach };
        for diffs::Section { range, names } in diffs::sections(text) {
            for name in &names {
                if let Some(content) =
                    self.judge(&self.workspace.join(name), &text[range.clone()], reach).await
                {
                    passed.text += &text[copied..range.start];
                    passed.withheld.push(Attachment {
                        content,
                        ..Attachment::new(Kind::File, names[0].clone(), Excerpt::default())
                    });
                    copied = range.end;
                    break;
                }
            }
        }
        passed.text += &text[copied..];
        passed
    }
}
