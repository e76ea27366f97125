//! A real file system that can be filled or made read-only, in a user namespace, so that no privilege is needed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::behind;
use crate::install::run;

/// The shell's own folder is still the one that the mount covers.
const MOUNT: &str = r#"mount -t tmpfs -o size=64m,mode=700 tmpfs "$0" && cp -a . "$0" && echo mounted && read -r end"#;

/// Covers a folder with a copy of itself, for the commands given to [`SmallDisk::enter`] alone.
pub struct SmallDisk {
    folder: PathBuf,
    /// Keeps the namespace until its input closes.
    holder: Child,
}

impl SmallDisk {
    pub fn over(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", MOUNT]).arg(folder).current_dir(folder);
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let is_mounted = BufReader::new(holder.stdout.take().unwrap()).lines().next().is_some();
        assert!(is_mounted, "cannot mount a tmpfs in a user namespace");
        Self { folder: folder.to_owned(), holder }
    }

    /// The same command, which sees this disk in the folder's place.
    pub fn enter(&self, command: &Command) -> Command {
        // Under its own ids again: Codex names a folder in `/tmp` after the user, and root's may be there.
        let us = fs::metadata("/proc/self").unwrap();
        let [user, group] = [format!("--map-user={}", us.uid()), format!("--map-group={}", us.gid())];
        self.enter_as_root(&behind(&["unshare", &user, &group], command))
    }

    fn enter_as_root(&self, command: &Command) -> Command {
        let (holder, folder) = (self.holder.id().to_string(), command.get_current_dir().unwrap_or("/".as_ref()));
        let folder = format!("--wd={}", self.inside(folder).display());
        behind(&["nsenter", "--target", &holder, "--user", "--mount", "--preserve-credentials", &folder], command)
    }

    /// Where the test finds what such a command calls `path`.
    pub fn inside(&self, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.id(), path.display()).into()
    }

    /// Leaves this many blocks of 4 KiB free.
    pub fn fill(&self, blocks_left: u64) {
        let mut filler = File::create(self.filler()).unwrap();
        let full = io::copy(&mut io::repeat(0).take(u64::MAX), &mut filler).unwrap_err();
        assert_eq!(full.kind(), io::ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - blocks_left * 4096).unwrap();
    }

    pub fn make_room(&self) {
        fs::remove_file(self.filler()).unwrap();
    }

    /// Binds root too, as permissions do not. No file may be open for writing.
    pub fn set_read_only(&self, is_read_only: bool) {
        let options = if is_read_only { "remount,bind,ro" } else { "remount,bind,rw" };
        let mut mount = Command::new("mount");
        mount.args(["-o", options]).arg(&self.folder).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        run(&mut self.enter_as_root(&mount));
    }

    fn filler(&self) -> PathBuf {
        self.inside(&self.folder).join("filler")
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = self.holder.wait();
    }
}
