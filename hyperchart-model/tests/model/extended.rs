//! What `chart.json` holds beyond TypeScript Hyperchart's AST.

use crate::shorthand::{chart, json};
use hyperchart_model::Value;
use hyperchart_model::chart::{Expr, NodeId, NodeKind, Source, Work};
use hyperchart_model::graph::mermaid;
use hyperchart_model::json::{describe, describe_action, describe_guard, load};

/// A chart with every extension.
pub fn everything() -> Value {
    json(
        r"{'id':'all','description':'Everything.','closedArgs':true,'output':$ANY,'initial':'plan',
        'args':{'all':{'description':'Items.','default':[],'schema':$ANY}},
        'assets':{'bin/check.sh':{'text':'true'},'logo':{'base64':'/wA='}},
        'states':{
          'plan':{$DO'fn','name':'steps::plan','context':true,'eventReply':$ANY,
              'args':[{'kind':'arg','name':'all','path':['a.b',{'optional':'c'}],'or':0}]},
            'description':'Plans.','input':{'why':{'kind':'jsonSchema','schema':{'default':''},'description':'Why.'}},
            'validate':{'kind':'fn','name':'ok','args':[{'kind':'wholeEvent'}]},'retries':2,'onReject':'restart',
            'retry':{'attempts':3,'backoffMs':2000},'limit':{'entries':5,'target':'no'},
            'after':{'delayMs':90000,'target':'no'},'catch':{'target':'plan','input':{'why':{'kind':'error'}}},
            $ON{'GO':'each','a: \u0022b\u0022;\n\u003cc\u003e':'no'}},
          'each':{$MAP,'concurrency':4,'initial':'inner','onDone':'both'},
          'each.inner':{'kind':'map','over':{'kind':'item'},'initial':'write','onDone':'z'},'each.z':$END,
          'each.inner.write':{$DO'script','command':{'kind':'asset','name':'bin/check.sh'},
            'args':['-v',{'kind':'key'},{'kind':'const','value':1}],'stdin':$TEXT,'env':{'ITEM':{'kind':'item'}},
            'artifacts':{'f':{'shape':$ANY,'path':{'kind':'template','strings':['','/',''],
              'refs':[{'kind':'key','map':'each'},{'kind':'key'}]}}}},$GO},
          'each.inner.z':$END,
          'both':{'kind':'parallel','regions':['left','right'],
            'onDone':{'target':'sub','input':{'n':{'kind':'array','items':[{'kind':'const','value':1}]}}}},
          'both.left':{'kind':'region','initial':'tell',$ON{'AGAIN':'left'}},'both.left.z':$END,
          'both.left.tell':{$CALL,'input':{'text':{'$expr':$TEXT},'data':{'$expr':{'kind':'const','value':{'kind':'key'}}},
            'like':{'$expr':{'kind':'object','fields':{'kind':{'kind':'const','value':'arg'}}}}},$GO},
          'both.right':{'kind':'region','initial':'write'},'both.right.z':$END,
          'both.right.write':{$WRITES($TEXT}}},$ON{'GO':'read'}},
          'both.right.read':{$DO'agent','reads':[{'kind':'artifactOf','state':'both.right.write','select':[]},
            {'kind':'joinArtifactOf','state':'each.inner.write','maps':['each','each.inner']}]},$GO},
          'sub':{'kind':'chart','input':{'n':$ANY},'args':{'n':{'kind':'input','name':'n'}},'onDone':'z','catch':'no',
            'chart':{'id':'inner','closedArgs':true,'args':{'n':{'schema':$ANY}},'initial':'ask',
              'states':{'ask':{$USER,$GO},'z':$END}}},
          'z':{'kind':'final','output':{'kind':'results','state':'each.inner.write','maps':['each','each.inner'],'optional':true}},
          'no':$FAIL},
        'actors':{'@x':{$ACTOR,'kind':'actorPool','concurrency':2,
          'protocol':{'M':{'input':$ANY,'reply':{'kind':'event','schema':$ANY}}},
          'worker':{'initial':'i','states':{$IDLE,'r':{$REPLY,'event':'GO'}}}}}}",
    )
}

/// Whether `full` says all that `short` does. A target may have grown from a name into an object.
fn covers(full: &Value, short: &Value) -> bool {
    match short {
        Value::Object(fields) => {
            fields.iter().all(|(key, short)| full.get(key).is_some_and(|full| covers(full, short)))
        }
        _ => full == short || full.get("target") == Some(short),
    }
}

#[test]
fn every_extension_survives_a_round_trip() {
    let loaded = load(&everything()).unwrap();
    assert_eq!(loaded.warnings, []);
    let described = describe(&loaded.chart);
    for key in ["description", "closedArgs", "output", "args", "assets", "states"] {
        assert!(covers(described.get(key).unwrap(), everything().get(key).unwrap()), "{key}: {described:#}");
    }
    assert_eq!(describe(&load(&described).unwrap().chart).to_string(), described.to_string());
    assert_eq!(*loaded.chart.assets[1].bytes, [0xff, 0]);
}

#[test]
fn only_selectors_are_special_in_a_message() {
    let text = "'a':{$SEND,'input':{'kind':'template','of':{'kind':'error'}},'target':'z'}|\
                'actors':{'@x':{$ACTOR,$VOID,'states':{$IDLE,'r':{$REPLY}}}}";
    let chart = load(&chart(text)).unwrap().chart;
    assert!(matches!(&chart[NodeId(1)].kind, NodeKind::Post(post) if matches!(post.input, Expr::Const(_))));
}

#[test]
fn javascript_and_empty_tables_are_described_as_they_were_written() {
    let action = "{'kind':'agent','uid':{'chart':'test','state':'a','action':'agent'},'reads':[],'artifacts':{},\
                  'reply':{'kind':'jsonSchema','schema':{},'runtimeContract':{'id':'plan','version':'2'}}}";
    let guard = "{'kind':'tsImport','module':'#guards/a.ts','export':'check'}";
    let loaded = load(&chart(&format!("'a':{{'kind':'state','action':{action},'validate':{guard},$GO}}"))).unwrap();
    assert_eq!(loaded.warnings.len(), 2);
    assert_eq!(describe_action(&loaded.chart, NodeId(1)), json(action));
    assert_eq!(describe_guard(&loaded.chart, NodeId(1), 0), json(guard));
}

#[test]
fn a_guard_that_reads_its_own_state_means_the_actions_only_artifact() {
    let own = "{'kind':'artifactOf','state':'a'}";
    let guard =
        format!("{{'kind':'script','command':'true','env':{{'F':{own}}},'artifacts':{{'g':{{'path':$TEXT}}}}}}");
    let with = |more_artifacts: &str, next: &str| {
        let action = format!("$WRITES($TEXT}}{more_artifacts}}}}}");
        load(&chart(&format!("'a':{{{action},'validate':{guard},$ON{{'GO':'b'}}}},'b':{{{next},$GO}}")))
    };
    let loaded = with("", "$SCRIPT").unwrap().chart;
    let work = &loaded[NodeId(1)].action().unwrap().guards[0].task.work;
    let Work::Script(script) = work else { panic!("{work:?}") };
    assert!(
        matches!(&script.env[0].value, Expr::Ref(read) if matches!(read.source, Source::File(id) if id.index == 0))
    );
    assert!(load(&describe(&loaded)).is_ok());

    for ambiguous in [with(",'h':{'path':$TEXT}", "$SCRIPT"), with("", "$SAYS('kind':'artifactOf','state':'a')$")] {
        assert!(ambiguous.unwrap_err().to_string().contains("AMBIGUOUS_ARTIFACT"));
    }
}

#[test]
fn it_is_drawn() {
    insta::assert_snapshot!(mermaid(&load(&everything()).unwrap().chart));
}
