//! Where desktop applications keep their settings.

use std::path::{Path, PathBuf};

pub fn settings_folder(home: &Path) -> PathBuf {
    if cfg!(windows) {
        named("APPDATA").unwrap_or_else(|| home.join("AppData").join("Roaming"))
    } else if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        named("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"))
    }
}

/// Windows gives an application that was installed as an MSIX package a private folder in place of that one.
pub fn packaged_settings_folder(home: &Path, application: &str) -> Option<PathBuf> {
    let local = named("LOCALAPPDATA").unwrap_or_else(|| home.join("AppData").join("Local"));
    let is_its = |name: &str| name.split_once('_').is_some_and(|(name, _publisher)| name == application);
    let package =
        local.join("Packages").read_dir().ok()?.flatten().find(|it| it.file_name().to_str().is_some_and(is_its))?;
    Some(package.path().join("LocalCache").join("Roaming"))
}

fn named(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
