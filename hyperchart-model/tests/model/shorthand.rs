//! Charts in a line or two.

use hyperchart_model::Value;
use hyperchart_model::json::{LoadDiagnostic, load};

/// Each word stands for some JSON. `<…>` is a template with one hole, and `'` a quote.
const WORDS: &[(&str, &str)] = &[
    ("$AGENT", "'kind':'state','action':{'kind':'agent'}"),
    ("$SCRIPT", "'kind':'state','action':{'kind':'script','command':'true'}"),
    ("$USER", "'kind':'state','action':{'kind':'user','prompt':$TEXT}"),
    ("$WRITES(", "$DO'script','command':'true','artifacts':{'f':{'path':"),
    ("$SAYS(", "$DO'script','command':'true','stdin':<"),
    ("$READS(", "$DO'script','command':'true','stdin':<'kind':'result','state':"),
    ("$OWN", "'kind':'compound','checkout':'own','initial':'b','onDone':'z'"),
    ("$LANDS", "'transitions':{'MERGED':'e','CONFLICT':'e'}"),
    ("$DO", "'kind':'state','action':{'kind':"),
    ("$END", "{'kind':'final'}"),
    ("$FAIL", "{'kind':'final','outcome':'failed'}"),
    ("$GO", "'transitions':{'GO':'z'}"),
    ("$ON", "'transitions':"),
    ("$MAP", "'kind':'map','over':{'kind':'arg','name':'all'}"),
    ("$SEND", "'kind':'send','to':'@x','event':'M','input':1"),
    ("$SELF", "'kind':'send','to':'@x','self':true,'event':'M','input':1"),
    ("$CALL", "'kind':'call','to':'@x','event':'M','input':1"),
    ("$ACTOR", "'kind':'actor','input':$ANY,'inputValue':1,'initial':'i'"),
    ("$VOID", "'protocol':{'M':{'input':$ANY}}"),
    ("$IDLE", "'i':{'kind':'receive','on':{'M':'r'}}"),
    ("$REPLY", "'kind':'reply','message':'M','target':'i'"),
    ("$ANY", "{'kind':'jsonSchema','schema':{}}"),
    ("$TEXT", "{'kind':'template','strings':['text'],'refs':[]}"),
    (")$", ">}"),
    ("<", "{'kind':'template','strings':['',''],'refs':[{"),
    (">", "}]}"),
    ("'", "\""),
];

pub fn json(text: &str) -> Value {
    let text = WORDS.iter().fold(text.to_owned(), |text, (word, json)| text.replace(word, json));
    text.parse().unwrap_or_else(|error| panic!("{error}: {text}"))
}

/// A chart that starts at `a` and has the final `z`. After `|` come its other fields.
pub fn chart(text: &str) -> Value {
    let (states, rest) =
        text.split_once('|').map_or((text, String::new()), |(states, rest)| (states, format!(",{rest}")));
    json(&format!("{{'id':'test','initial':'a','states':{{{states},'z':$END}}{rest}}}"))
}

/// The errors or, if there are none, the warnings.
pub fn diagnostics(json: &Value) -> Vec<LoadDiagnostic> {
    load(json).map_or_else(|error| error.diagnostics, |loaded| loaded.warnings)
}
