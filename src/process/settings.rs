//! Where desktop applications keep their settings.

use std::path::{Path, PathBuf};

pub fn settings_folder(home: &Path) -> PathBuf {
    let named = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    if cfg!(windows) {
        named("APPDATA").unwrap_or_else(|| home.join("AppData").join("Roaming"))
    } else if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        named("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"))
    }
}
