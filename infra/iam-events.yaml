AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Forwards IAM's CloudTrail events to an installation of settle in another region, so that it notices drift at once.
  Deploy it where those events arise: us-east-1 (us-gov-west-1 in GovCloud, cn-north-1 in China).

Parameters:
  EventBusArn:
    Type: String
    AllowedPattern: "arn:[^:]+:events:[^:]+:[0-9]{12}:event-bus/.+"
    ConstraintDescription: must be the ARN of an event bus
    Description: The output of the same name of the settle stack.

Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.iam]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
      Targets:
        - Id: settle
          Arn: !Ref EventBusArn
          RoleArn: !GetAtt Role.Arn

  Role:
    Type: AWS::IAM::Role
    Properties:
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Ref EventBusArn
