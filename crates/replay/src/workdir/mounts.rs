//! Shows a copy at its original's path, in a mount namespace that only one command has.
//!
//! Whether that is allowed depends on the kernel, its security policy and any container around us,
//! so each method is tested by mounting.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{fs, io};

/// Takes `mount`, the copy, the original, three folders for each overlay, `--` and a command.
/// Overlays name their folders by descriptor, since mount options cannot hold a comma or a colon.
/// Status 126 is the shell's own for a command that could not be started.
const SCRIPT: &str = r#"
mount=$1 copy=$2 original=$3
shift 3
while [ "$1" != -- ]; do
  "$mount" -t overlay overlay "$2" 3<"$1" 4<"$2" 5<"$3" -o \
    userxattr,index=off,volatile,lowerdir=/proc/self/fd/3,upperdir=/proc/self/fd/4,workdir=/proc/self/fd/5 \
    || exit 126
  shift 3
done
shift
"$mount" --rbind "$copy" "$original" && cd "$original" || exit 126
exec "$@"
"#;

/// The programs have absolute paths, because a command may bring a `PATH` of its own.
pub(super) enum Mounter {
    /// With `ids`, it mounts as the root of a user namespace, then switches back to that user and group.
    Unshare {
        unshare: PathBuf,
        mount: PathBuf,
        ids: Option<(u32, u32)>,
    },
    Bubblewrap(PathBuf),
}

pub(super) struct Layout<'a> {
    pub original: &'a Path,
    pub copy: &'a Path,
    /// Folders whose content is the original's, with the copy's laid over it.
    pub overlays: &'a [PathBuf],
    /// A folder on the copy's file system, for the kernel's own use.
    pub work: PathBuf,
}

impl Mounter {
    /// The first method that can mount `layout` here. This blocks.
    pub fn find(layout: &Layout<'_>) -> Option<Self> {
        // Bubblewrap would create a folder that is gone.
        let methods = if layout.original.is_dir() { Self::installed() } else { Vec::new() };
        methods.into_iter().find(|method| method.can_mount(layout))
    }

    pub fn can_mount(&self, layout: &Layout<'_>) -> bool {
        self.command(layout).is_ok_and(|mut command| {
            command.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null());
            command.output().is_ok_and(|output| output.status.success())
        })
    }

    /// A command that mounts `layout`, and then runs the words that are added to it.
    pub fn command(&self, layout: &Layout<'_>) -> io::Result<Command> {
        let Layout { original, copy, overlays, work } = layout;
        // Mounts that are alive at the same time cannot share a work folder.
        let new_work_folder = || {
            fs::create_dir_all(work)?;
            tempfile::tempdir_in(work).map(tempfile::TempDir::keep)
        };
        match self {
            Self::Unshare { unshare, mount, ids } => {
                let mut command = Command::new(unshare);
                command.arg(if ids.is_some() { "-Urm" } else { "-m" });
                command
                    .args(["/bin/sh", "-c", SCRIPT, "loopscope"])
                    .arg(mount)
                    .args([copy, original]);
                for name in *overlays {
                    command.args([original.join(name), copy.join(name), new_work_folder()?]);
                }
                command.arg("--");
                if let Some((user, group)) = ids {
                    command.arg(unshare).arg(format!("--map-user={user}"));
                    command.arg(format!("--map-group={group}")).arg("--");
                }
                Ok(command)
            }
            Self::Bubblewrap(bwrap) => {
                let mut command = Command::new(bwrap);
                command.args(["--dev-bind", "/", "/", "--bind"]).args([copy, original]);
                for name in *overlays {
                    command.arg("--overlay-src").arg(original.join(name)).arg("--overlay");
                    command.args([copy.join(name), new_work_folder()?, original.join(name)]);
                }
                command.arg("--chdir").arg(original).arg("--");
                Ok(command)
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn installed() -> Vec<Self> {
        use super::escapes::on_path;
        use rustix::process::{getegid, geteuid};

        if std::env::var("LOOPSCOPE_MOUNTS").is_ok_and(|it| it == "off") {
            return Vec::new();
        }
        let as_root = geteuid().is_root().then_some(None);
        let as_user = Some((geteuid().as_raw(), getegid().as_raw()));
        let unshare = |ids| {
            Some(Self::Unshare { unshare: on_path("unshare")?, mount: on_path("mount")?, ids })
        };
        let methods = as_root.into_iter().chain([as_user]).filter_map(unshare);
        methods.chain(on_path("bwrap").map(Self::Bubblewrap)).collect()
    }

    #[cfg(not(target_os = "linux"))]
    fn installed() -> Vec<Self> {
        Vec::new()
    }
}

pub(super) fn is_available() -> bool {
    static IS_AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        tempfile::tempdir().is_ok_and(|folder| {
            let path = folder.path();
            let layout = Layout { original: path, copy: path, overlays: &[], work: path.into() };
            Mounter::find(&layout).is_some()
        })
    });
    *IS_AVAILABLE
}
