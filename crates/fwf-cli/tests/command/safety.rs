//! What is written, and what must never be.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
    time::Instant,
};

use crate::support::*;

#[test]
fn no_output_replaces_an_input() {
    let (folder, days) = fitted(dated);
    folder.write("data.svg", &dated(&days));
    for line in [
        "fit old.csv --input u --output ./old.csv",
        "fit data.svg --input u --plot data.svg",
        "fit old.csv --input u --output same.svg --plot same.svg",
        "predict m data.svg --plot data.svg",
        "forecast m --horizon 1 --future data.svg --plot data.svg",
    ] {
        folder.refuses(line, &["already an input or output"]);
    }
    folder.refuses("fit --output new.csv old.csv --input u", &["looks like a data file"]);
    assert_eq!(folder.read("data.svg"), dated(&days).as_bytes());
}

#[cfg(unix)]
#[test]
fn links_are_seen_through() {
    let (folder, _) = fitted(dated);
    std::os::unix::fs::symlink("old.csv", folder.path("data")).unwrap();
    folder.refuses("fit old.csv --input u --output data", &["already an input"]);

    let mut piped = folder.command("fit - --input u --output old.csv");
    let piped = piped.stdin(fs::File::open(folder.path("old.csv")).unwrap());
    if cfg!(target_os = "linux") {
        assert_says(&finish(piped, &[1]).err, &["already an input"]);
    }

    std::os::unix::fs::symlink("m", folder.path("current")).unwrap();
    folder.run("update current new.csv");
    assert_says(&folder.run("update m new.csv").err, &["nothing is new"]);
}

#[test]
fn a_failed_run_leaves_old_outputs() {
    let (folder, _) = fitted(dated);
    folder.write("fit.png", "an earlier plot");
    let before = folder.read("m");
    folder.refuses("fit old.csv --input u --lags 299 --output m --plot fit.png", &["too short"]);
    folder.refuses("fit all.csv --input u --output m --plot absent/fit.png", &["absent/fit.png"]);
    folder.refuses("fit all.csv --input u --output m --plot fit.jpg", &[".png or .svg"]);
    assert_eq!((folder.read("m"), folder.read("fit.png")), (before, b"an earlier plot".into()));
}

#[test]
fn other_files_are_not_taken_for_models() {
    let (folder, _) = fitted(dated);
    folder.refuses("predict old.csv m", &["old.csv", "not a model"]);
    fs::write(folder.path("cut"), &folder.read("m")[..100]).unwrap();
    folder.refuses("explain cut", &["truncated"]);
}

#[test]
fn a_model_holds_neither_the_series_nor_a_path() {
    let days = plant(20_000);
    let folder = Folder::with(&[("private-name.csv", &dated(&days))]);
    folder.run(&format!("fit private-name.csv --input u -o m {LINEAR}"));
    let model = folder.read("m");
    assert!(model.len() < days.len(), "{} bytes", model.len());
    assert!(!String::from_utf8_lossy(&model).contains("private-name"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (folder, _) = fitted(dated);
    for line in ["predict m all.csv", "explain m", "fit old.csv --input u --model linear -o piped"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(finish(folder.command(line).stdout(writer), &[0]).err, "");
    }
    folder.run("explain piped");
}

#[test]
fn names_stay_text_in_plots_and_json() {
    let name = "=<b>$a$ & \"c\"";
    let header = format!("date,<u>,\"{}\u{1b}\"", name.replace('"', "\"\""));
    let folder = Folder::with(&[("a.csv", &dated(&plant(300)).replace("date,u,y", &header))]);
    let report =
        folder.run(&format!("fit a.csv --input 2 -o m --json --plot fit.svg {LINEAR}")).json();
    assert_eq!(report["target"], name);

    folder.write("next.csv", "date,<u>\n2020-10-27,0.5\n");
    folder.run("forecast m --horizon 1 --future next.csv --plot forecast.svg");
    folder.run("explain m --plot modes.svg");
    for (plot, label) in
        [("fit", "Jun 2020"), ("forecast", "90% interval"), ("modes", "&lt;u&gt;[t]")]
    {
        let svg = String::from_utf8(folder.read(&format!("{plot}.svg"))).unwrap();
        assert_says(&svg, &["=&lt;b&gt;$a$ &amp; &quot;c&quot;", label]);
        assert!(!svg.contains("<b>") && !svg.contains('\u{1b}') && !svg.contains("NaN"));
    }
    folder.run("predict m a.csv --plot rows.PNG");
    assert!(folder.read("rows.PNG").starts_with(b"\x89PNG"));
}

#[cfg(target_os = "linux")]
#[test]
fn an_output_that_cannot_be_written_is_found_before_the_file_is_read() {
    let folder = Folder::with(&[]);
    folder.refuses("fit absent.csv --output /proc/m", &["cannot write /proc/m"]);
    folder.refuses("fit absent.csv --output /dev/null", &["not a regular file"]);
}

/// The plot's folder is removed while the command waits for its input.
#[test]
fn a_plot_that_fails_does_not_cost_the_model() {
    let folder = Folder::with(&[]);
    fs::create_dir(folder.path("plots")).unwrap();
    let mut command =
        folder.command(&format!("fit - --input u -o m --plot plots/fit.svg {LINEAR}"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    // This is more than a pipe holds, so the command has checked its outputs when the write returns.
    input.write_all(dated(&plant(30_000)).as_bytes()).unwrap();
    fs::remove_dir(folder.path("plots")).unwrap();
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["cannot write plots/fit.svg"]);
    folder.run("explain m");
}

#[cfg(unix)]
#[test]
fn an_interrupt_at_any_time_leaves_a_whole_model_and_nothing_else() {
    let (folder, _) = fitted(undated);
    let start = Instant::now();
    folder.run("update m new.csv --append");
    let whole_run = start.elapsed();
    for share in 0..40 {
        let mut child =
            folder.command("update m new.csv --append").stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_run * share / 40);
        // The child has not been waited for, so no other process can have its id.
        let kill = format!("kill -INT {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        child.wait().unwrap();
        assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 4);
    }
    folder.run("explain m");
}
